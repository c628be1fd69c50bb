#include "record/case_pattern.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>

#include "base/errors.h"
#include "base/text.h"
#include "ops/registry.h"

namespace fp8check::harness {
namespace {

using Settings = std::map<std::string, std::string>;

constexpr size_t kMaxLineLength = 4096;

bool is_space(char letter) { return std::isspace(static_cast<uint8_t>(letter)) != 0; }
bool says_where(std::string_view key) { return key == "kernel" || key == "sanitizer"; }

/// A record's lines leave these out. None for an operation that we do not know.
const Settings& defaults_of(const std::string& operation) {
  thread_local std::map<std::string, Settings> known;
  const auto [place, is_new] = known.try_emplace(operation);
  if (!is_new) return place->second;
  try {
    const Case c = parse_case(operation);
    for (const auto& [key, value] : c.settings()) place->second[key->name] = to_text(*key, value);
  } catch (const InputError&) {
    place->second.clear();
  }
  return place->second;
}

std::string value_or(const Settings& values, const std::string& key, const std::string& otherwise) {
  const auto found = values.find(key);
  return found != values.end() ? found->second : otherwise;
}

/// Calls `fault(word)` for each word that is not a new key with a value.
template <class Fault>
CaseWords split(std::string_view line, Fault fault) {
  std::vector<std::string> words{""};
  bool gap = false;
  for (const char letter : line) {
    if (!is_space(letter)) {
      const bool joins = words.back().empty() || letter == '=' || words.back().back() == '=';
      if (gap && !joins) words.emplace_back();
      words.back() += static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
    }
    gap = is_space(letter);
  }
  CaseWords parts{words.front(), {}};
  for (const std::string& word : std::span(words).subspan(1)) {
    const size_t equals = std::min(word.find('='), word.size());
    const std::string value = word.substr(std::min(equals + 1, word.size()));
    const bool is_new = parts.values.emplace(word.substr(0, equals), value).second;
    if (!is_new || equals == 0 || value.empty() || value.find('=') != std::string::npos)
      fault(word);
  }
  return parts;
}

bool ends_in_star(std::string_view line) {
  return line.size() > 1 && line.back() == '*' && is_space(line[line.size() - 2]);
}

bool fits(const std::string& glob, const std::string& text) {
  return glob == text || fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

}  // namespace

CaseWords CaseWords::typed(std::string_view line) {
  if (line.size() > kMaxLineLength)
    throw InputError(fmt::format("a line is longer than the limit of {} bytes", kMaxLineLength));
  CaseWords words = split(line, [](const std::string& word) {
    throw InputError(
        fmt::format("{} is not of the form key=value, or its key is given twice", in_quotes(word)));
  });
  const auto in_a_name = [](uint8_t letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  if (words.operation != "*" && !std::ranges::all_of(words.operation, in_a_name)) {
    throw InputError(fmt::format("a line starts with an operation such as {}, and not with {}",
                                 all_modules().front().operation->name,
                                 in_quotes(words.operation)));
  }
  return words;
}

CaseWords CaseWords::of(const Entry& entry) {
  return split(entry.title(), [](const std::string& /*word*/) {});
}

std::string CaseWords::identity() const {
  const Settings& defaults = defaults_of(operation);
  std::string text = operation;
  for (const auto& [key, value] : values) {
    if (!says_where(key) && value != value_or(defaults, key, ""))
      text.append(" ").append(key).append("=").append(value);
  }
  return text;
}

CasePattern::CasePattern(std::string_view line)
    : text_(line),
      open_(ends_in_star(line)),
      words_(CaseWords::typed(line.substr(0, line.size() - (open_ ? 1 : 0)))) {
  if (!open_ && words_.identity().find_first_of("*?[") != std::string::npos)
    throw InputError("a line with a glob must end with the word *");
}

bool CasePattern::matches(const CaseWords& words) const {
  if (open_ ? !fits(words_.operation, words.operation) : words_.identity() != words.identity())
    return false;
  const Settings& defaults = defaults_of(words.operation);
  return std::ranges::all_of(words_.values, [&](const auto& wanted) {
    const auto& [key, glob] = wanted;
    return fits(glob, value_or(words.values, key, value_or(defaults, key, "")));
  });
}

}  // namespace fp8check::harness
