// A case as one line of text, both ways.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <sstream>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "model/operation.h"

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

using Assignments = std::vector<std::pair<std::string, std::string>>;

Assignments assignments_in(std::span<const std::string> words) {
  Assignments found;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) {
      throw InputError(fmt::format("{} is not of the form key=value", in_quotes(word)));
    }
    const std::string name = word.substr(0, equals);
    if (std::ranges::count(found, name, &Assignments::value_type::first) > 0) {
      throw InputError(fmt::format("{} is given twice", printable(name)));
    }
    found.emplace_back(name, word.substr(equals + 1));
  }
  return found;
}

void assign(Case& c, const Assignments& assignments) {
  for (const auto& [name, text] : assignments) {
    if (name == "kernel") {
      c.kernel = text;
    } else {
      c.set(name, parse_value(find_key(c, name), text));
    }
  }
}

}  // namespace

const Key& find_key(const Case& c, std::string_view name) {
  if (const Key* const key = c.find(name)) return *key;
  const auto distance = [&](const Case::Setting& s) { return edit_distance(name, s.key->name); };
  const Case::Setting& nearest = *std::ranges::min_element(c.settings(), {}, distance);
  const bool close = distance(nearest) <= std::min<size_t>(2, name.size() / 2);
  throw InputError(fmt::format("{} has no key {}; {}", c.operation().name, in_quotes(name),
                               close ? fmt::format("did you mean '{}'?", nearest.key->name)
                                     : "`fp8check list` shows the keys"));
}

std::string to_text(const Case& c) {
  std::string line = c.operation().name;
  for (const auto& [key, value] : c.settings()) {
    if (key->role != Key::Role::size && value == key->fallback) continue;
    line += fmt::format(" {}={}", key->name, to_text(*key, value));
  }
  return c.kernel.empty() ? line : line + " kernel=" + c.kernel;
}

Case with_settings(Case c, std::string_view words) {
  assign(c, assignments_in(words_of(words)));
  return c;
}

Case parse_case(std::string_view line, const DefaultCaseFinder& default_case) {
  if (line.size() > kMaxLineLength) {
    throw InputError(fmt::format("a case is longer than the limit of {} bytes", kMaxLineLength));
  }
  const std::vector<std::string> words = words_of(line);
  if (words.empty()) throw InputError("the case is empty");

  constexpr std::string_view kKernel = "kernel=";
  const auto names_kernel = std::ranges::find_if(
      words, [&](const std::string& word) { return word.starts_with(kKernel); });
  Case c = default_case(words.front(),
                        names_kernel == words.end() ? "" : names_kernel->substr(kKernel.size()));
  assign(c, assignments_in(std::span(words).subspan(1)));
  if (const auto objection = objection_to(c)) throw InputError(*objection);
  return c;
}

}  // namespace fp8check::harness
