// Reads the line that declares a domain.
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <sstream>

#include "base/errors.h"
#include "base/text.h"
#include "model/domain.h"

namespace fp8check::harness {
namespace {

using Term = Domain::Term;
using Terms = Domain::Terms;

/// Lower case, with brackets and bars as words of their own, and no space around an operator.
std::istringstream domain_words(std::string_view text) {
  const auto among = [](std::string_view set, char letter) { return set.find(letter) != set.npos; };
  std::string spaced;
  for (const char letter : text) {
    if (among("=,%<>", letter)) spaced.erase(spaced.find_last_not_of(' ') + 1);
    if (among("(|)", letter)) {
      spaced += {' ', letter, ' '};
    } else if (!among(" \t\r\n", letter)) {
      spaced += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    } else if (spaced.empty() || !among("=,%<>", spaced.back())) {
      spaced += ' ';
    }
  }
  return std::istringstream(spaced);
}

Keys keys_matching(const Case& c, const std::string& pattern) {
  Keys keys;
  for (const auto& [key, value] : c.settings()) {
    if (fnmatch(pattern.c_str(), key->name.c_str(), 0) == 0) keys.push_back(key);
  }
  if (keys.empty()) find_key(c, pattern);  // Throws, with the nearest name.
  return keys;
}

/// A term for each key that the word names.
Terms terms_of(const Case& c, const std::string& word) {
  constexpr std::array<std::string_view, 4> kOperators{"=", "%", ">=", "<="};
  const size_t split = std::min(word.find_first_of("=%<>"), word.size());
  const std::string_view rest = std::string_view(word).substr(split);
  const auto* const found =
      std::ranges::find_if(kOperators, [&](std::string_view op) { return rest.starts_with(op); });
  if (found == kOperators.end()) {
    throw InputError(
        fmt::format("{} is not key=a,b or key%n or key>=n or key<=n", in_quotes(word)));
  }
  const auto kind = static_cast<Term::Kind>(found - kOperators.begin());

  Terms terms;
  for (const KeyPtr& key : keys_matching(c, word.substr(0, split))) {
    Term term{key, kind, {}, fmt::format("{}{}", key->name, rest)};
    for (const std::string& value : split_at(',', rest.substr(found->size()))) {
      term.values.push_back(parse_number(*key, value));
    }
    if (kind != Term::Kind::one_of && (key->kind == Key::Kind::choice || term.values.size() != 1)) {
      throw InputError(
          fmt::format("{} needs a key that is a number, and one value", in_quotes(word)));
    }
    if (kind == Term::Kind::multiple && term.values[0] <= 0) {
      throw InputError(fmt::format("{} asks for multiples of nothing", in_quotes(word)));
    }
    terms.push_back(term);
  }
  return terms;
}

/// Each of `so_far` joined with each of `choices`.
std::vector<Terms> cross(const std::vector<Terms>& so_far, const std::vector<Terms>& choices) {
  if (so_far.size() * choices.size() > Domain::kMaxAlternatives) {
    throw InputError(fmt::format("it has more than {} alternatives", Domain::kMaxAlternatives));
  }
  std::vector<Terms> all;
  for (const Terms& first : so_far) {
    for (const Terms& second : choices) {
      Terms& joined = all.emplace_back(first);
      joined.insert(joined.end(), second.begin(), second.end());
    }
  }
  return all;
}

}  // namespace

std::vector<Terms> parse_terms(const Case& c, std::string_view text) {
  if (text.size() > Domain::kMaxLength) {
    throw InputError(fmt::format("it is longer than the limit of {} bytes", Domain::kMaxLength));
  }
  std::vector<Terms> all{{}};
  std::vector<Terms> open;  // The alternatives of a bracket.
  std::istringstream words = domain_words(text);
  for (std::string word; words >> word;) {
    if (word == "(" || word == "|" || word == ")") {
      if ((word == "(") != open.empty()) {
        throw InputError("alternatives are written (a | b), and do not nest");
      }
      if (word == ")") {
        all = cross(all, open);
        open.clear();
      } else {
        open.emplace_back();
      }
    } else if (open.empty()) {
      all = cross(all, {terms_of(c, word)});
    } else {
      open.back() = cross({open.back()}, {terms_of(c, word)}).front();
    }
  }
  if (!open.empty()) throw InputError("a bracket is not closed");
  return all;
}

}  // namespace fp8check::harness
