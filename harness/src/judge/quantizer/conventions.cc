#include "judge/quantizer/conventions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace fp8check::harness {
namespace {

using Apply = Convention::Apply;
using Capped = Convention::Capped;
using Power = Convention::Power;
using Zero = Convention::Zero;

/// Adds a copy with each of `values`, of each convention that `can_show` it.
template <class Member>
void vary(Conventions& all, Member Convention::*member, std::initializer_list<Member> values,
          bool (*can_show)(const Convention&) = nullptr) {
  const size_t count = all.size();
  for (const Member value : values) {
    for (size_t i = 0; i < count; ++i) {
      Convention varied = all[i];
      if (can_show != nullptr && !can_show(varied)) continue;
      varied.*member = value;
      all.push_back(varied);
    }
  }
}

/// What may have been written where `seen` was measured. People write round numbers, and a power of
/// two may have been rounded up from one.
std::vector<float> numbers_behind(float seen) {
  const auto in_digits = [&](int digits) {
    return std::strtof(fmt::format("{:.{}g}", seen, digits).c_str(), nullptr);
  };
  return {static_cast<float>(std::pow(10.0, std::floor(std::log10(seen)))),
          in_digits(1),
          in_digits(2),
          in_digits(4),
          seen,
          std::nextafter(seen, 0.0F),
          std::nextafter(seen, INFINITY)};
}

void add_once(Conventions& all, const Convention& convention) {
  if (std::ranges::count(all, convention) == 0) all.push_back(convention);
}

/// The scales that a kernel made, read as scales or as multipliers.
class SeenScales {
 public:
  SeenScales(const Groups& groups, bool inverse) : inverse_(inverse) {
    for (const Group& group : groups) {
      if (!group.scale_is_given && !std::isnan(group.reported)) groups_.push_back(&group);
    }
    // A NaN may have hidden the floor, and a narrow type rounded it.
    std::ranges::stable_sort(groups_, {}, [](const Group* group) {
      return std::tuple(group->amax, group->has_nan,
                        format_of(group->setting.input).min_exponent * 32 -
                            format_of(group->setting.input).fraction_bits);
    });
  }

  [[nodiscard]] Conventions floors() const {
    Conventions rules;
    const auto add = [&](Zero zero, float floor) {
      add_once(rules, {.inverse = inverse_, .zero = zero, .floor = floor});
    };
    add(Zero::scale_floor, Convention().floor);
    for (const float usual : {1e-10F, 1e-12F, 1e-4F}) add(Zero::amax_floor, usual);
    for (const Zero zero : {Zero::one, Zero::one_unless_finite, Zero::zero}) add(zero, 0);
    if (!shows_a_floor()) {
      // What is added shows in other scales too.
      for (const float usual : {1e-12F, 1e-10F, 1e-8F, 1e-6F, 1e-5F, 1e-4F}) {
        for (const Zero zero : {Zero::amax_plus, Zero::scale_plus}) add(zero, usual);
      }
      return rules;
    }
    const Group& least = *groups_.front();
    for (const Zero zero :
         {Zero::scale_floor, Zero::amax_floor, Zero::amax_plus, Zero::scale_plus, Zero::value}) {
      const bool is_of_amax = zero == Zero::amax_floor || zero == Zero::amax_plus;
      for (const float floor : numbers_behind(is_of_amax ? range_of(least) : scale_of(least))) {
        add(zero, floor);
      }
    }
    return rules;
  }

  [[nodiscard]] Conventions with_caps(const Conventions& rules) const {
    Conventions all = rules;
    if (!shows_a_cap()) return all;
    const Group& largest = *groups_.back();
    Conventions caps;
    for (const float cap : numbers_behind(range_of(largest))) {
      add_once(caps, {.capped = Capped::amax, .cap = cap});
    }
    add_once(caps, {.capped = Capped::scale, .cap = scale_of(largest)});
    for (const Convention& cap : caps) {
      for (Convention rule : rules) {
        rule.capped = cap.capped;
        rule.cap = cap.cap;
        all.push_back(rule);
      }
    }
    return all;
  }

 private:
  [[nodiscard]] float scale_of(const Group& group) const {
    return inverse_ ? 1 / group.reported : group.reported;
  }
  /// The amax that its scale is made for.
  [[nodiscard]] float range_of(const Group& group) const {
    return scale_of(group) * max_of(group.setting.fp8);
  }

  /// One odd scale is a fault. A limit gives the same scale to several amaxes.
  [[nodiscard]] bool is_shared(const Group& group) const {
    return std::ranges::any_of(groups_, [&](const Group* other) {
      return other->amax != group.amax && other->reported == group.reported;
    });
  }

  [[nodiscard]] bool shows_a_floor() const {
    if (groups_.empty()) return false;
    const Group& least = *groups_.front();
    if (!(scale_of(least) > 0 && scale_of(least) < 1)) return false;
    return least.amax == 0 || (range_of(least) <= 0.01F && is_shared(least));
  }

  [[nodiscard]] bool shows_a_cap() const {
    if (groups_.empty()) return false;
    const Group& largest = *groups_.back();
    const float range = range_of(largest);
    return range >= 1 && largest.amax > range * 1.001F && is_shared(largest) &&
           scale_of(*groups_.front()) < scale_of(largest);
  }

  bool inverse_;
  std::vector<const Group*> groups_;  ///< By rising amax.
};

/// A logarithm overlooks an amax just past an edge, which then saturates. That is torchao's recipe
/// for a multiplier, and a fault in a scale.
bool may_use_a_logarithm(const Convention& c) {
  return c.power_of_two && c.power == Power::next && c.inverse && c.derives_multiplier();
}

}  // namespace

Conventions scale_rules(const Groups& groups) {
  using C = Convention;
  if (std::ranges::all_of(groups, &Group::scale_is_given)) {
    Conventions all{{}, {.inverse = true}};
    vary(all, &C::approximate_division, {true});
    return all;
  }
  Conventions all;
  for (const bool inverse : {false, true}) {
    const SeenScales seen(groups, inverse);
    std::ranges::copy(seen.with_caps(seen.floors()), back_inserter(all));
  }
  vary(all, &C::apply, {Apply::multiply});
  vary(all, &C::via_reciprocal, {true});
  vary(all, &C::approximate_quotient, {true}, [](const C& c) { return !c.via_reciprocal; });
  vary(all, &C::approximate_division, {true});
  vary(all, &C::keeps_nan, {true});
  vary(all, &C::power_of_two, {true});
  vary(all, &C::power, {Power::ue8m0, Power::mx_ceil},
       [](const C& c) { return c.power_of_two && !c.derives_multiplier(); });
  vary(all, &C::power, {Power::next_by_log}, may_use_a_logarithm);
  vary(all, &C::input_max, {C::InputMax::infinite, C::InputMax::larger},
       [](const C& c) { return c.derives_multiplier(); });
  vary(all, &C::scale_in_input_type, {true});
  // These take no quotient.
  vary(all, &C::power, {Power::mx_floor, Power::mx_floor_by_log}, [](const C& c) {
    return c.power_of_two && c.power == Power::next && !c.derives_multiplier() &&
           !c.via_reciprocal && !c.approximate_quotient && !c.scale_in_input_type;
  });
  vary(all, &C::limits_in_input_type, {true}, [](const C& c) { return c.floor > 0 || c.cap > 0; });
  return all;
}

Conventions with_element_rules(const Conventions& rules, bool makes_scales) {
  using C = Convention;
  Conventions all;
  for (const Apply apply : {Apply::reciprocal, Apply::divide, Apply::multiply}) {
    if (apply == Apply::multiply && !makes_scales) continue;
    for (C convention : rules) {
      const bool derives_multiplier = convention.derives_multiplier();
      convention.apply = apply;
      convention.formula = C::Formula::like_elements;
      if (convention.derives_multiplier() != derives_multiplier) {
        convention.formula =
            derives_multiplier ? C::Formula::max_over_amax : C::Formula::amax_over_max;
      }
      all.push_back(convention);
    }
  }
  vary(all, &C::overflow, {reference::Overflow::ieee});
  vary(all, &C::unsaturated, {C::Unsaturated::e5m2_inf, C::Unsaturated::inf, C::Unsaturated::e5m2},
       [](const C& c) { return c.overflow == reference::Overflow::saturate; });
  vary(all, &C::nan, {C::Nan::to_max, C::Nan::to_min});
  return all;
}

void sort_by_name(Conventions& conventions) {
  std::multimap<int, Convention> by_words;
  for (const Convention& each : conventions) by_words.emplace(distance_from_a_preset(each), each);
  conventions.clear();
  for (const auto& [words, convention] : by_words) conventions.push_back(convention);
}

}  // namespace fp8check::harness
