#include "judge/quantizer/fit_convention.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "base/random.h"

namespace fp8check::harness {
namespace {

/// A convention is dropped once it has this many more misses than the best.
constexpr int64_t kHopelessLead = 24;
/// Where no convention does well, none falls behind. After this many tries, only some go on.
constexpr int64_t kMaxTries = 10'000'000;
constexpr size_t kFinalists = 200;
/// A fault that explains fewer codes than this may do so by chance.
constexpr int64_t kTellingCodes = 8;
constexpr int kMaxRefits = 12;

using Misses = std::function<int64_t(const Convention&)>;
using MissesIn = std::function<Misses(const Group&)>;

Misses scale_misses(const Group& group) {
  return [&group](const Convention& convention) {
    const float wanted = group.scale_under(convention).reported;
    return same_scale(wanted, group.reported) ? 0 : is_near_scale(wanted, group.reported) ? 1 : 4;
  };
}

/// Most conventions treat a group's elements alike, and those are walked once for all of them.
Misses code_misses(const CastFault* fault, const Group& group) {
  return [&group, fault, known = std::map<std::array<uint32_t, 6>, int64_t>()](
             const Convention& convention) mutable {
    const GroupScale scale = group.scale_under(convention);
    const reference::FP8Cast cast(convention, group.setting.fp8);
    const auto [entry, is_new] = known.try_emplace(
        {std::bit_cast<uint32_t>(scale.factor), std::bit_cast<uint32_t>(scale.prescale),
         scale.divides ? 1U : 0U, cast(NAN), cast(INFINITY), cast(1e30F)});
    if (is_new) entry->second = wrong_codes_in(group, scale, cast, fault);
    return entry->second;
  };
}

MissesIn code_misses_with(const CastFault* fault) { return std::bind_front(code_misses, fault); }

void drop_inexact(Conventions& field, const Groups& groups, const MissesIn& misses_in) {
  for (const Group& group : groups) {
    const Misses misses = misses_in(group);
    std::erase_if(field, [&](const Convention& each) { return misses(each) > 0; });
  }
}

/// Leaves those with the fewest misses, in their order, and returns how many those are.
int64_t keep_the_best(Conventions& field, const Groups& groups, const MissesIn& misses_in) {
  Conventions exact = field;
  drop_inexact(exact, groups, misses_in);
  if (!exact.empty()) {
    field = std::move(exact);
    return 0;
  }
  using Runner = std::pair<int64_t, Convention>;
  std::vector<Runner> runners;
  for (const Convention& each : field) runners.emplace_back(0, each);
  int64_t fewest = 0;
  int64_t tries = 0;
  for (const Group& group : groups) {
    const Misses misses = misses_in(group);
    for (Runner& runner : runners) runner.first += misses(runner.second);
    fewest = std::ranges::min(runners, {}, &Runner::first).first;
    std::erase_if(runners, [&](const Runner& each) { return each.first > fewest + kHopelessLead; });
    tries += std::ssize(runners);
    if (tries > kMaxTries && runners.size() > kFinalists) {
      std::ranges::stable_sort(runners, {}, &Runner::first);
      runners.resize(kFinalists);
    }
  }
  field.clear();
  for (const auto& [misses, convention] : runners) {
    if (misses == fewest) field.push_back(convention);
  }
  return fewest;
}

/// Mixes them, so that no early run of like groups decides. One of zeros, one with NaN and one with
/// Inf come first, since each rules out most conventions.
void put_in_telling_order(Groups& groups) {
  Random random(0);
  for (int64_t i = std::ssize(groups) - 1; i > 0; --i) {
    std::swap(groups[i], groups[random.between(0, i)]);
  }
  const auto bring_forward = [&](const auto& holds) {
    const auto found = std::ranges::find_if(groups, holds);
    if (found != groups.end()) std::rotate(groups.begin(), found, found + 1);
  };
  bring_forward([](const Group& group) { return std::isinf(group.amax); });
  bring_forward([](const Group& group) { return group.has_nan; });
  bring_forward([](const Group& group) { return group.amax == 0 && !group.scale_is_given; });
}

/// The groups whose scales the kernel made, without their elements and without repeats.
Groups made_scales(const Groups& groups) {
  Groups scales;
  std::set<std::tuple<reference::Type, reference::Type, float, bool, uint32_t>> seen;
  for (const Group& g : groups) {
    const auto bits = std::bit_cast<uint32_t>(g.reported);
    if (!g.scale_is_given &&
        seen.emplace(g.setting.input, g.setting.fp8, g.amax, g.has_nan, bits).second) {
      scales.push_back({g.setting, false, g.reported, g.amax, g.has_nan});
    }
  }
  return scales;
}

/// Under a fault, another of `field` may be the best.
void look_for_a_fault(Fit& fit, const Conventions& field, const Groups& groups, int64_t misses) {
  const Convention leader = fit.best.front();
  int64_t fewest = std::min(misses / 10 + 1, misses - kTellingCodes + 1);
  for (const CastFault& fault : cast_faults()) {
    if (3 * wrong_codes_in(groups, leader, &fault) > 2 * misses) continue;
    Conventions best = field;
    const int64_t left = keep_the_best(best, groups, code_misses_with(&fault));
    if (left >= fewest) continue;
    fewest = left;
    fit = {best, false, &fault};
  }
}

}  // namespace

Fit fit_convention(Groups groups) {
  put_in_telling_order(groups);
  const Groups scales = made_scales(groups);
  Conventions rules = scale_rules(groups);
  const bool explains_scales = keep_the_best(rules, scales, scale_misses) == 0;

  Fit fit{with_element_rules(rules, !scales.empty()), explains_scales};
  drop_inexact(fit.best, groups, code_misses_with(nullptr));
  if (fit.best.empty()) {
    // They differ in rules that the scales did not show.
    sort_by_name(rules);
    rules.resize(std::min(rules.size(), kFinalists));
    const Conventions field = with_element_rules(rules, !scales.empty());
    fit = {field, false};
    look_for_a_fault(fit, field, groups,
                     keep_the_best(fit.best, groups, code_misses_with(nullptr)));
  }
  sort_by_name(fit.best);
  return fit;
}

Fit fit_convention(const QuantizeResult& result, Groups known) {
  std::ranges::move(sample_groups(result), back_inserter(known));
  Fit fit = fit_convention(known);
  for (int refit = 0; fit.is_exact && refit < kMaxRefits; ++refit) {
    const Groups wrong = Expectation(result, fit.best.front()).wrong_groups();
    if (wrong.empty()) return fit;
    known.insert(known.end(), wrong.begin(), wrong.end());
    fit.best = exact_among(std::move(fit.best), wrong);
    // These groups may show a floor or a cap that the sample did not.
    if (fit.best.empty()) fit = fit_convention(known);
  }
  fit.is_exact = false;
  return fit;
}

Conventions exact_among(Conventions conventions, const Groups& groups) {
  drop_inexact(conventions, made_scales(groups), scale_misses);
  drop_inexact(conventions, groups, code_misses_with(nullptr));
  return conventions;
}

}  // namespace fp8check::harness
