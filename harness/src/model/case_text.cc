// A case as one line of text, both ways.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <set>
#include <sstream>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "model/key.h"

namespace fp8check::harness {
namespace {

constexpr size_t kMaxLineLength = 4096;

/// Lower-case words, with any space around an equals sign closed up.
std::vector<std::string> words_of(std::string_view line) {
  std::string lowered(line);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  std::vector<std::string> words;
  std::istringstream stream(lowered);
  for (std::string word; stream >> word;) {
    const bool is_value = word.find('=') == std::string::npos;
    if (words.size() > 1 && (word.front() == '=' || (words.back().back() == '=' && is_value))) {
      words.back() += word;
    } else {
      words.push_back(word);
    }
  }
  return words;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, replaced}));
    }
  }
  return row.back();
}

Operation parse_operation(const std::string& word) {
  std::vector<std::string_view> names;
  for (const Operation operation : kOperations) {
    if (word == name_of(operation)) return operation;
    names.push_back(name_of(operation));
  }
  throw InputError(fmt::format("unknown operation {}; a case starts with one of {}",
                               in_quotes(word), fmt::join(names, ", ")));
}

}  // namespace

const Key& find_key(Operation operation, std::string_view name) {
  const auto keys = keys_of(operation);
  const Key& nearest = *std::ranges::min_element(
      keys, {}, [&](const Key& key) { return edit_distance(name, key.name); });
  if (nearest.name == name) return nearest;
  const bool close = edit_distance(name, nearest.name) <= std::min<size_t>(2, name.size() / 2);
  throw InputError(fmt::format(
      "{} has no key {}; {}", name_of(operation), in_quotes(name),
      close ? fmt::format("did you mean '{}'?", nearest.name) : "`fp8check list` shows the keys"));
}

int64_t parse_value(const Key& key, std::string_view text) {
  if (key.choices.empty()) {
    int64_t value = 0;
    const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
    if (error == std::errc() && stop == text.end() && key.min <= value && value <= key.max) {
      return value;
    }
  } else if (const auto found = std::ranges::find(key.choices, text); found != key.choices.end()) {
    return found - key.choices.begin();
  }
  throw InputError(
      fmt::format("{} cannot be {}; it takes {}", key.name, in_quotes(text), describe_values(key)));
}

std::string to_text(const Case& c) {
  const Case defaults = Case::defaults(c.operation);
  std::string line(name_of(c.operation));
  for (const Key& key : keys_of(c.operation)) {
    const int64_t value = key.get(c);
    if (!key.is_size && value == key.get(defaults)) continue;
    line += key.choices.empty() ? fmt::format(" {}={}", key.name, value)
                                : fmt::format(" {}={}", key.name, key.choices.at(value));
  }
  return c.kernel.empty() ? line : line + " kernel=" + c.kernel;
}

Case parse_case(std::string_view line) {
  if (line.size() > kMaxLineLength) {
    throw InputError(fmt::format("a case is longer than the limit of {} bytes", kMaxLineLength));
  }
  const std::vector<std::string> words = words_of(line);
  if (words.empty()) throw InputError("the case is empty");

  Case c = Case::defaults(parse_operation(words.front()));
  std::set<std::string_view> seen;
  for (const std::string_view word : std::span(words).subspan(1)) {
    const size_t equals = word.find('=');
    if (equals == std::string_view::npos) {
      throw InputError(fmt::format("{} is not of the form key=value", in_quotes(word)));
    }
    const std::string_view name = word.substr(0, equals);
    const std::string_view value = word.substr(equals + 1);
    if (!seen.insert(name).second) throw InputError(fmt::format("{} is given twice", name));
    if (name == "kernel") {
      c.kernel = value;
    } else {
      const Key& key = find_key(c.operation, name);
      key.set(c, parse_value(key, value));
    }
  }
  if (const auto objection = objection_to(c)) throw InputError(*objection);
  return c;
}

}  // namespace fp8check::harness
