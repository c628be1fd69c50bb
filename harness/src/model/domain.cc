#include "model/domain.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "model/generate.h"

namespace fp8check::harness {
namespace {

using Term = Limits::Term;
using Terms = Limits::Terms;

constexpr int kOutsidePercent = 5;
constexpr int kTries = 50;
constexpr std::string_view kUnchecked = "unchecked";

/// The least that a leading dimension can be. Nothing if the key is not one.
std::optional<int64_t> dense_ld(const Key& key, const Case& c) {
  if (key.name == "a.ld") return line_length(c.a, c.m, c.k);
  if (key.name == "b.ld") return line_length(c.b, c.n, c.k);
  if (key.name == "out.ld" || key.name == "x.ld") return multiplies(c.operation) ? c.n : c.cols;
  return key.name == "transposed.ld" ? std::optional(c.rows) : std::nullopt;
}

/// What a bound or a multiple applies to: a leading dimension of 0 stands for the dense one.
int64_t amount(const Key& key, const Case& c) {
  return std::max(key.get(c), dense_ld(key, c).value_or(key.min));
}

bool holds(const Term& term, const Case& c) {
  const int64_t value = amount(*term.key, c);
  switch (term.kind) {
    case Term::Kind::one_of: return std::ranges::count(term.values, term.key->get(c)) > 0;
    case Term::Kind::multiple: return value % term.values[0] == 0;
    case Term::Kind::at_least: return value >= term.values[0];
    case Term::Kind::at_most: return value <= term.values[0];
  }
  return false;
}

void mend(const Term& term, Case& c, Random& random) {
  const Key& key = *term.key;
  const int64_t given = term.values[0];
  switch (term.kind) {
    case Term::Kind::one_of: return key.set(c, random.pick(term.values));
    case Term::Kind::multiple: return key.set(c, round_up(amount(key, c), given));
    case Term::Kind::at_least: return key.set(c, std::min(amount(key, c) + given, key.max));
    case Term::Kind::at_most: return key.set(c, random.between(key.min, given));
  }
}

/// Changes the keys that break a term, and no others. Nothing if that fails.
std::optional<Case> confine(const Case& start, const Terms& terms, Random& random) {
  Case c = start;
  const auto mend_all = [&](bool leading_dimensions) {
    // Mending one term of a key may break another.
    for (int round = 0, mended = 1; round < kTries && mended > 0; ++round) {
      mended = 0;
      for (const Term& term : terms) {
        if (dense_ld(*term.key, c).has_value() != leading_dimensions || holds(term, c)) continue;
        mend(term, c, random);
        ++mended;
      }
    }
  };
  mend_all(false);
  // A line keeps its padding when its length changes.
  for (const Key& key : keys_of(c.operation)) {
    const auto dense = dense_ld(key, c);
    if (dense && key.get(c) != 0) key.set(c, key.get(c) - *dense_ld(key, start) + *dense);
  }
  mend_all(true);
  if (c.operation == Operation::quantize && c.scaling != Scaling::tensor) {
    c.source = ScaleSource::current;
  }
  const bool inside = std::ranges::all_of(terms, [&](const Term& term) { return holds(term, c); });
  return inside && !objection_to(c) ? std::optional(c) : std::nullopt;
}

/// A value just past the term.
int64_t beyond(const Term& term, const Case& c, Random& random) {
  const Key& key = *term.key;
  if (!key.choices.empty()) return random.between(0, key.max);
  if (term.kind == Term::Kind::at_least) return term.values[0] - 1;
  if (term.kind == Term::Kind::at_most) return term.values[0] + 1;
  const int64_t far = term.kind == Term::Kind::multiple ? term.values[0] / 2 : 16;
  return amount(key, c) + random.pick({int64_t{1}, far});
}

/// Whether a kernel can tell the key's value from its arguments, and so could refuse it.
bool is_visible(const Key& key) {
  constexpr std::array<std::string_view, 6> kHidden{"values", "scales", "poison",
                                                    "fence",  "launch", "seed"};
  return std::ranges::count(kHidden, key.name) == 0;
}

}  // namespace

Limits::Limits(Operation operation, std::string_view declared, std::string_view usual,
               std::string_view always)
    : usual_(parse_terms(operation, usual).front()) {
  std::string text(declared);
  if (const size_t at = text.find(kUnchecked); at != std::string::npos) {
    text.erase(at, kUnchecked.size());
    tries_outside_ = false;
  }
  try {
    alternatives_ = parse_terms(operation, text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("the domain {}: {}", in_quotes(declared), error.what()));
  }

  const Terms fixed = parse_terms(operation, always).front();
  std::vector<Case> examples;
  Random random(0);
  for (Terms& terms : alternatives_) {
    for (Term& term : terms) term.is_declared = true;
    for (const Term& term : usual_) {
      const auto replaces = [&](const Term& other) {
        return other.key == term.key && other.kind == Term::Kind::one_of;
      };
      if (std::ranges::none_of(terms, replaces)) terms.push_back(term);
    }
    terms.insert(terms.end(), fixed.begin(), fixed.end());
  }
  // Brackets may cross into alternatives that contradict themselves, and those are dropped.
  std::erase_if(alternatives_, [&](const Terms& terms) {
    for (int i = 0; i < kTries; ++i) {
      const auto inside =
          confine(generate({operation, {16}, {16}, {16}}, random.fork(i), 1e6), terms, random);
      if (!inside) continue;
      examples.push_back(*inside);
      return false;
    }
    return true;
  });
  if (examples.empty()) {
    throw InputError(
        fmt::format("the domain {} admits no case that can be run", in_quotes(declared)));
  }
  example_ = examples.front();
}

std::string Limits::objection(const Case& c) const {
  const auto broken = [&](const Term& term) { return !holds(term, c); };
  const Terms& closest = *std::ranges::min_element(
      alternatives_, {}, [&](const Terms& terms) { return std::ranges::count_if(terms, broken); });
  std::string text;
  for (const Term& term : closest) {
    if (broken(term)) text += (text.empty() ? "" : " ") + term.text;
  }
  return text;
}

void Limits::steer(Case& c, Random& random) const {
  for (int i = 0; i < kTries; ++i) {
    const Terms& terms = alternatives_[random.between(0, std::ssize(alternatives_) - 1)];
    const auto inside = confine(c, terms, random);
    if (!inside) continue;
    c = *inside;
    if (tries_outside_ && random.percent(kOutsidePercent)) step_outside(c, terms, random);
    return;
  }
  const int64_t seed = c.seed;
  c = example_;
  c.seed = seed;
}

void Limits::step_outside(Case& c, const Terms& terms, Random& random) const {
  std::vector<const Term*> breakable;
  for (const Term& term : terms) {
    if (term.is_declared && is_visible(*term.key)) breakable.push_back(&term);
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
    if (!outside || objection(*outside).empty() || work_of(*outside) > 4 * work_of(c) + 1e8)
      continue;
    c = *outside;
    c.way = Way::plain;
    return;
  }
}

Case Limits::nearest(const Case& wanted) const {
  const auto distance = [&](const Case& c) {
    // Another scaling is another kernel, whatever else agrees.
    return 100 * (c.scaling != wanted.scaling ? 1 : 0) +
           std::ranges::count_if(keys_of(c.operation),
                                 [&](const Key& key) { return key.get(c) != key.get(wanted); });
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
