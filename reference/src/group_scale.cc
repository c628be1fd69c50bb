// Floors and caps are comparisons and not fmax() or fmin(), so that a NaN passes through them.
#include "fp8check/reference/group_scale.h"

#include "fp8check/reference/approximate.h"

namespace fp8check::reference {
namespace {

using Apply = Convention::Apply;
using Capped = Convention::Capped;
using Power = Convention::Power;
using Zero = Convention::Zero;

float at_least(float value, float floor) { return value < floor ? floor : value; }
float at_most(float value, float cap) { return value > cap ? cap : value; }
float rounded_to(Type type, float value) { return decode(type, encode(type, value)); }

float divide(const Convention& convention, float dividend, float divisor) {
  return convention.approximate_division ? approximate_quotient(dividend, divisor)
                                         : dividend / divisor;
}

float to_power_of_two(float value, bool upward) {
  if (!std::isfinite(value)) return value;
  const uint32_t bits = std::bit_cast<uint32_t>(value) + (upward ? 0x7FFFFF : 0);
  return std::bit_cast<float>(bits & 0xFF800000);
}

/// Through a correctly rounded F32 logarithm.
float to_power_of_two_by_log(float value, bool upward) {
  const auto logarithm = static_cast<float>(std::log2(static_cast<double>(value)));
  return std::exp2(upward ? std::ceil(logarithm) : std::floor(logarithm));
}

/// The steps from an amax to a scale or a multiplier.
class Derivation {
 public:
  Derivation(const Convention& convention, float amax, ScaleSetting setting)
      : convention_(convention),
        setting_(setting),
        floor_(limit(convention.floor)),
        cap_(limit(convention.cap)),
        amax_(limited_amax(amax)) {}

  [[nodiscard]] float scale() const {
    if (gives_one()) return 1;
    float scale = with_margin(quotient(amax_, max_of(setting_.fp8)), setting_.margin);
    if (convention_.zero == Zero::value && scale == 0) scale = floor_;
    if (convention_.zero == Zero::scale_plus) scale = in_its_type(scale + floor_);
    if (convention_.zero == Zero::scale_floor) scale = at_least(scale, floor_);
    if (convention_.power_of_two) scale = as_power(scale, /*is_multiplier=*/false);
    return convention_.capped == Capped::scale ? at_most(scale, cap_) : scale;
  }

  /// Of the scale's formula, or else of the element's alone.
  [[nodiscard]] float multiplier() const {
    using InputMax = Convention::InputMax;
    if (gives_one()) return 1;
    const float top = max_of(setting_.fp8);
    float multiplier = with_margin(
        convention_.derives_multiplier() ? quotient(top, amax_) : divide(convention_, top, amax_),
        -setting_.margin);
    if (convention_.input_max == InputMax::larger ||
        (convention_.input_max == InputMax::infinite && std::isinf(multiplier))) {
      multiplier = at_most(multiplier, max_of(setting_.input));
    }
    if (convention_.zero == Zero::one_unless_finite) {
      multiplier = at_most(multiplier, max_of(Type::f32));
    }
    if (convention_.zero == Zero::value && amax_ == 0) multiplier = 1 / floor_;
    if (convention_.zero == Zero::scale_plus) multiplier = 1 / (1 / multiplier + floor_);
    if (convention_.zero == Zero::scale_floor) multiplier = at_most(multiplier, 1 / floor_);
    if (convention_.power_of_two) multiplier = as_power(multiplier, /*is_multiplier=*/true);
    return convention_.capped == Capped::scale ? at_least(multiplier, 1 / cap_) : multiplier;
  }

 private:
  [[nodiscard]] float limit(float value) const {
    return convention_.limits_in_input_type ? rounded_to(setting_.input, value) : value;
  }

  [[nodiscard]] float in_its_type(float value) const {
    return convention_.scale_in_input_type ? rounded_to(setting_.input, value) : value;
  }

  [[nodiscard]] float limited_amax(float amax) const {
    if (convention_.zero == Zero::amax_floor) amax = at_least(amax, floor_);
    if (convention_.zero == Zero::amax_plus) amax = limit(amax + convention_.floor);
    return convention_.capped == Capped::amax ? at_most(amax, cap_) : amax;
  }

  [[nodiscard]] bool gives_one() const {
    if (convention_.zero == Zero::one_unless_finite) return amax_ == 0 || !std::isfinite(amax_);
    return convention_.zero == Zero::one && amax_ == 0;
  }

  [[nodiscard]] float quotient(float dividend, float divisor) const {
    if (convention_.approximate_quotient) {
      return in_its_type(approximate_quotient(dividend, divisor));
    }
    // PyTorch takes `448 / tensor` as the tensor's reciprocal, in the tensor's type, times 448.
    const float reciprocal =
        convention_.derives_multiplier() ? in_its_type(1 / divisor) : 1 / divisor;
    return in_its_type(convention_.via_reciprocal ? dividend * reciprocal : dividend / divisor);
  }

  static float with_margin(float value, int margin) {
    return margin == 0 ? value : std::ldexp(value, margin);
  }

  [[nodiscard]] float as_power(float value, bool is_multiplier) const {
    const Power power = convention_.power;
    if (power == Power::next) return to_power_of_two(value, !is_multiplier);
    if (power == Power::next_by_log) return to_power_of_two_by_log(value, !is_multiplier);
    return is_multiplier ? 1 / e8m0_scale(1 / value) : e8m0_scale(value);
  }

  [[nodiscard]] float e8m0_scale(float scale) const {
    const Power power = convention_.power;
    if (power == Power::ue8m0) {
      return scale < 0x1p127F ? at_least(to_power_of_two(scale, true), 0x1p-126F) : 0x1p127F;
    }
    if (power == Power::mx_ceil) {
      return scale <= 0x1p-127F ? 0x1p-127F : at_most(to_power_of_two(scale, true), 0x1p127F);
    }
    const int shift = setting_.margin - std::ilogb(max_of(setting_.fp8));
    // The exponent field of Inf reads as 128.
    if (power == Power::mx_floor && std::isinf(amax_)) return std::ldexp(1.0F, 128 + shift);
    const float binade = power == Power::mx_floor ? to_power_of_two(amax_, false)
                                                  : to_power_of_two_by_log(amax_, false);
    const float floor = convention_.zero == Zero::scale_floor ? to_power_of_two(floor_, true) : 0;
    // A logarithm may round up to 128, whose power overflows although the scale does not.
    const float shifted = std::isinf(binade) && std::isfinite(amax_) ? std::ldexp(1.0F, 128 + shift)
                                                                     : std::ldexp(binade, shift);
    return at_most(at_least(shifted, std::max(floor, 0x1p-127F)), 0x1p127F);
  }

  const Convention& convention_;
  ScaleSetting setting_;
  float floor_;
  float cap_;
  float amax_;
};

GroupScale dividing_by(const Convention& convention, float reported, float scale) {
  if (!convention.approximate_division) return {reported, scale, true};
  const ApproximateDivisor divisor(scale);
  return {reported, divisor.reciprocal, false, divisor.prescale};
}

}  // namespace

GroupScale GroupScale::given(const Convention& convention, float reported) {
  const float other = divide(convention, 1, reported);
  if (convention.apply != Apply::divide) return {reported, convention.inverse ? reported : other};
  return dividing_by(convention, reported, convention.inverse ? other : reported);
}

GroupScale GroupScale::from_amax(const Convention& convention, float amax, ScaleSetting setting) {
  const Derivation derivation(convention, amax, setting);
  const bool from_multiplier = convention.derives_multiplier();
  const float derived = from_multiplier ? derivation.multiplier() : derivation.scale();
  const float inverted = divide(convention, 1, derived);
  const float scale = from_multiplier ? inverted : derived;
  const float reported = convention.inverse == from_multiplier ? derived : inverted;

  // No convention makes NaN of a block of zeros, as 0 / 0 and 0 * Inf would.
  if (scale == 0 && (amax == 0 || convention.zero == Zero::zero)) return {reported, 0};
  if (amax == 0) return {reported, 1};
  switch (convention.apply) {
    case Apply::divide: return dividing_by(convention, reported, scale);
    case Apply::multiply: return {reported, from_multiplier ? derived : derivation.multiplier()};
    case Apply::reciprocal: break;
  }
  return {reported, from_multiplier ? divide(convention, 1, scale) : inverted};
}

FP8Cast::FP8Cast(const Convention& convention, Type fp8)
    : fp8_(fp8), of_finite_(convention.overflow), of_inf_(convention.overflow) {
  using Unsaturated = Convention::Unsaturated;
  const Unsaturated rule = convention.unsaturated;
  if (rule == Unsaturated::inf || (rule != Unsaturated::nothing && fp8 == Type::e5m2)) {
    of_inf_ = Overflow::ieee;
    if (rule == Unsaturated::e5m2) of_finite_ = Overflow::ieee;
  }
  const Format& format = format_of(fp8);
  const std::array codes{format.nan_code(), format.max_code, format.max_code | format.sign_bit()};
  of_nan_ = static_cast<uint8_t>(codes.at(static_cast<size_t>(convention.nan)));
}

}  // namespace fp8check::reference
