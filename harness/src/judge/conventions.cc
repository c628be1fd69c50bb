#include "judge/conventions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace fp8check::harness {
namespace {

using reference::Convention;
using reference::Type;
using Apply = Convention::Apply;
using Zero = Convention::Zero;

/// Each of `all` with each value of one member.
template <class Member>
void vary(Conventions& all, Member Convention::*member, std::initializer_list<Member> values) {
  Conventions varied;
  for (Convention convention : all) {
    for (const Member value : values) {
      convention.*member = value;
      varied.push_back(convention);
    }
  }
  all = varied;
}

/// The rules for zeros that could have given a block of zeros this scale.
Conventions zero_rules(float reported, Type fp8) {
  // No floor is so large that its scale passes 1, so this tells a scale from a multiplier.
  const float scale = reported > 1 ? 1 / reported : reported;
  Conventions rules{
      {}, {.zero = Zero::one, .floor = 0}, {.zero = Zero::one_unless_finite, .floor = 0}};
  if (!(scale > 0 && scale < 1)) return rules;
  for (const Zero zero : {Zero::scale_floor, Zero::amax_floor, Zero::amax_plus}) {
    const float floor = zero == Zero::scale_floor ? scale : scale * max_of(fp8);
    // People write round numbers, and a power of two may have been rounded up from one.
    const auto rounded =
        static_cast<float>(std::strtod(fmt::format("{:.4g}", floor).c_str(), nullptr));
    const auto decade = static_cast<float>(std::pow(10.0, std::floor(std::log10(floor))));
    for (const float each :
         {decade, rounded, floor, std::nextafter(floor, 0.0F), std::nextafter(floor, 1e9F)}) {
      const Convention rule{.zero = zero, .floor = each};
      if (std::ranges::count(rules, rule) == 0) rules.push_back(rule);
    }
  }
  return rules;
}

}  // namespace

Conventions candidate_conventions(const ConventionClues& clues) {
  Conventions all{{}};
  const bool makes_scales = clues.fp8 && clues.scale_of_zeros;
  if (makes_scales) {
    all = zero_rules(*clues.scale_of_zeros, *clues.fp8);
    vary(all, &Convention::power_of_two, {false, true});
    vary(all, &Convention::via_reciprocal, {false, true});
    vary(all, &Convention::apply, {Apply::reciprocal, Apply::divide, Apply::multiply});
  } else if (clues.fp8) {
    vary(all, &Convention::apply, {Apply::reciprocal, Apply::divide});
  }
  if (clues.fp8) {
    vary(all, &Convention::inverse, {false, true});
    vary(all, &Convention::overflow, {reference::Overflow::saturate, reference::Overflow::ieee});
  }
  if (makes_scales || clues.reports_a_maximum) vary(all, &Convention::keeps_nan, {false, true});
  return all;
}

void keep_the_best(Conventions& conventions,
                   const std::function<int64_t(const Convention&)>& misses) {
  std::map<int64_t, Conventions> by_misses;
  for (const Convention& each : conventions) by_misses[misses(each)].push_back(each);
  conventions = by_misses.begin()->second;
}

void sort_by_name(Conventions& conventions) {
  std::ranges::stable_sort(conventions, {}, [](const Convention& convention) {
    return std::ranges::count(name_of(convention), '/');
  });
}

}  // namespace fp8check::harness
