#include "model/domain.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "model/generate.h"

namespace fp8check::harness {
namespace {

using Term = Domain::Term;
using Terms = Domain::Terms;
using LineLengths = std::map<std::string, int64_t>;

constexpr int kOutsidePercent = 5;
constexpr int kTries = 50;
constexpr std::string_view kUnchecked = "unchecked";

/// What a bound or a multiple applies to: a leading dimension of 0 stands for the dense one.
int64_t amount(const Key& key, int64_t number, const LineLengths& lengths) {
  return key.role == Key::Role::ld ? std::max(number, lengths.at(key.name)) : number;
}

bool holds(const Term& term, int64_t number, const LineLengths& lengths) {
  return term.admits(term.kind == Term::Kind::one_of ? number : amount(*term.key, number, lengths));
}

bool holds(const Term& term, const Case& c, const LineLengths& lengths) {
  const Key& key = *term.key;
  return std::ranges::all_of(c.find(key.name) != nullptr ? c.value(key.name) : key.fallback,
                             [&](int64_t number) { return holds(term, number, lengths); });
}

std::vector<const Term*> broken_terms(const Terms& terms, const Case& c,
                                      const LineLengths& lengths) {
  std::vector<const Term*> broken;
  for (const Term& term : terms) {
    if (!holds(term, c, lengths)) broken.push_back(&term);
  }
  return broken;
}

std::string text_of(const std::vector<const Term*>& terms) {
  std::string text;
  for (const Term* term : terms) text += (text.empty() ? "" : " ") + term->text;
  return text;
}

int64_t mended(const Term& term, int64_t now, Random& random) {
  const int64_t given = term.values[0];
  switch (term.kind) {
    case Term::Kind::one_of: return random.pick(term.values);
    case Term::Kind::multiple: return round_up(now, given);
    case Term::Kind::at_least: return std::min(now + given, term.key->max);
    case Term::Kind::at_most: return random.between(term.key->min, given);
  }
  return now;
}

/// Mends the terms on leading dimensions, or all the others.
void mend(Case& c, const Terms& terms, const LineLengths* lengths, Random& random) {
  const LineLengths none;
  const LineLengths& known = lengths != nullptr ? *lengths : none;
  // Mending one term of a key may break another.
  for (int round = 0, changes = 1; round < kTries && changes > 0; ++round) {
    changes = 0;
    for (const Term& term : terms) {
      const Key& key = *term.key;
      if ((key.role == Key::Role::ld) != (lengths != nullptr) || holds(term, c, known) ||
          c.find(key.name) == nullptr) {
        continue;
      }
      Value value = c.value(key.name);
      for (int64_t& number : value) {
        if (!holds(term, number, known)) number = mended(term, amount(key, number, known), random);
      }
      c.set(key.name, value);
      ++changes;
    }
  }
}

/// Changes the keys that break a term, and no others. Nothing if that fails.
std::optional<Case> confine(const Case& start, const Terms& terms, Random& random) {
  Case c = start;
  mend(c, terms, nullptr, random);
  keep_padding(start, c);
  const LineLengths lengths = line_lengths(c);
  mend(c, terms, &lengths, random);
  c.operation().interface.normalize(c);
  if (!broken_terms(terms, c, lengths).empty() || objection_to(c)) return std::nullopt;
  return c;
}

/// An option that no generator draws takes each of the values that a domain lists for it.
Case with_listed_options(Case c, const Terms& terms, Random& random) {
  for (const Term& term : terms) {
    const Key& key = *term.key;
    if (term.is_declared && term.kind == Term::Kind::one_of && key.role == Key::Role::option &&
        !key.draw && c.find(key.name) != nullptr && c.value(key.name) == key.fallback) {
      c.set_number(key.name, random.pick(term.values));
    }
  }
  return c;
}

/// A value just past the term.
int64_t beyond(const Term& term, const Case& c, Random& random) {
  const Key& key = *term.key;
  if (key.kind == Key::Kind::choice) return random.between(0, key.max);
  if (term.kind == Term::Kind::at_least) return term.values[0] - 1;
  if (term.kind == Term::Kind::at_most) return term.values[0] + 1;
  const int64_t far = term.kind == Term::Kind::multiple ? term.values[0] / 2 : 16;
  return amount(key, c.number(key.name), line_lengths(c)) + random.pick({int64_t{1}, far});
}

/// `terms`, and those of `usual` on the keys for which it lists no values.
Terms with_the_rest_of(const Terms& usual, Terms terms) {
  for (const Term& term : usual) {
    const auto replaces = [&](const Term& other) {
      return other.key == term.key && other.kind == Term::Kind::one_of;
    };
    if (std::ranges::none_of(terms, replaces)) terms.push_back(term);
  }
  return terms;
}

std::optional<Case> find_example(const Case& defaults, const Terms& terms, Random& random) {
  GeneratorHints small{defaults.operation().interface.edges};
  for (auto& [name, edges] : small.edges) edges = {16};
  for (int i = 0; i < kTries; ++i) {
    auto inside = confine(generate(defaults, small, random.fork(i), 1e6), terms, random);
    if (inside) return inside;
  }
  return std::nullopt;
}

}  // namespace

bool Domain::Term::admits(int64_t number) const {
  switch (kind) {
    case Kind::one_of: return std::ranges::count(values, number) > 0;
    case Kind::multiple: return number % values[0] == 0;
    case Kind::at_least: return number >= values[0];
    case Kind::at_most: return number <= values[0];
  }
  return false;
}

Domain::Domain(const Case& defaults, std::string_view declared, const std::string& usual,
               const Keys& other_keys, const std::string& withheld)
    : declared_(declared),
      defaults_(defaults),
      usual_(with_the_rest_of(parse_terms(defaults, defaults.operation().interface.usual).front(),
                              parse_terms(defaults, usual).front())),
      always_(
          parse_terms(defaults, defaults.operation().interface.always + " " + withheld).front()),
      example_(defaults) {
  std::string text(declared);
  if (const size_t at = text.find(kUnchecked); at != std::string::npos) {
    text.erase(at, kUnchecked.size());
    tries_outside_ = false;
  }
  try {
    Case with_all_keys = defaults;
    with_all_keys.add_keys(other_keys);
    alternatives_ = parse_terms(with_all_keys, text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("the domain {}: {}", in_quotes(declared), error.what()));
  }

  for (Terms& terms : alternatives_) {
    for (Term& term : terms) term.is_declared = true;
    terms = with_the_rest_of(usual_, terms);
    terms.insert(terms.end(), always_.begin(), always_.end());
  }
  // Brackets may cross into alternatives that contradict themselves, and those are dropped.
  std::vector<Case> examples;
  Random random(0);
  std::erase_if(alternatives_, [&](const Terms& terms) {
    const std::optional<Case> example = find_example(defaults, terms, random);
    if (example) examples.push_back(*example);
    return !example;
  });
  if (examples.empty()) {
    throw InputError(
        fmt::format("the domain {} admits no case that can be run", in_quotes(declared)));
  }
  example_ = examples.front();
}

std::string Domain::terms_broken_by(const Case& c) const {
  const LineLengths lengths = line_lengths(c);
  std::vector<const Term*> fewest = broken_terms(alternatives_.front(), c, lengths);
  for (size_t i = 1; i < alternatives_.size() && !fewest.empty(); ++i) {
    const std::vector<const Term*> broken = broken_terms(alternatives_[i], c, lengths);
    if (broken.size() < fewest.size()) fewest = broken;
  }
  return text_of(fewest);
}

std::string Domain::interface_terms_broken_by(Case c) const {
  c.operation().interface.normalize(c);
  return text_of(broken_terms(always_, c, line_lengths(c)));
}

bool Domain::excludes(std::string_view key, int64_t number) const {
  return std::ranges::all_of(alternatives_, [&](const Terms& terms) {
    return std::ranges::any_of(
        terms, [&](const Term& term) { return term.key->name == key && !term.admits(number); });
  });
}

void Domain::steer(Case& c, Random& random) const {
  for (int i = 0; i < kTries; ++i) {
    const Terms& terms = alternatives_[random.between(0, std::ssize(alternatives_) - 1)];
    const auto inside = confine(with_listed_options(c, terms, random), terms, random);
    if (!inside) continue;
    c = *inside;
    if (tries_outside_ && random.percent(kOutsidePercent)) step_outside(c, terms, random);
    return;
  }
  const int64_t seed = c[kSeed];
  c = example_;
  c.set(kSeed, seed);
}

void Domain::step_outside(Case& c, const Terms& terms, Random& random) const {
  std::vector<const Term*> breakable;
  for (const Term& term : terms) {
    // A kernel can refuse only what it can tell from its arguments.
    const bool is_visible = term.key->role != Key::Role::harness && !term.key->is_in_a_tensor &&
                            c.find(term.key->name) != nullptr;
    if (term.is_declared && is_visible) breakable.push_back(&term);
  }
  for (int i = 0; i < kTries && !breakable.empty(); ++i) {
    const Term& broken = *random.pick(breakable);
    const int64_t value = beyond(broken, c, random);
    Terms others = terms;
    std::erase_if(others,
                  [&](const Term& term) { return term.is_declared && term.key == broken.key; });
    std::ranges::copy_if(usual_, back_inserter(others),
                         [&](const Term& term) { return term.key == broken.key; });
    others.push_back({broken.key, Term::Kind::one_of, {value}, ""});
    if (value < broken.key->min || value > broken.key->max) continue;
    auto outside = confine(c, others, random);
    if (!outside || terms_broken_by(*outside).empty() || work_of(*outside) > 4 * work_of(c) + 1e8)
      continue;
    c = *outside;
    c.set(kLaunchMode, LaunchMode::plain);
    return;
  }
}

Case Domain::nearest(const Case& wanted) const {
  const std::vector<std::string>& variant_keys = wanted.operation().interface.variant_keys;
  const auto distance = [&](const Case& c) {
    int64_t total = 0;
    for (const auto& [key, value] : wanted.settings()) {
      if (c.value(key->name) != value)
        total += 1 + 100 * std::ranges::count(variant_keys, key->name);
    }
    return total;
  };
  Case best = example_;
  for (const Terms& terms : alternatives_) {
    Random random(0);
    const auto inside = confine(wanted, terms, random);
    if (inside && distance(*inside) <= distance(best)) best = *inside;
  }
  return best;
}

}  // namespace fp8check::harness
