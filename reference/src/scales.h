// From amax values to scales, under a Convention. docs/conventions.md gives the formulas.
#pragma once

#include <Eigen/Core>
#include <cmath>

#include "fp8check/reference/convention.h"

namespace fp8check::reference::internal {

/// Dequantization scales, or their multipliers. One form is given or derived, and the other is its
/// rounded inverse.
template <class Array>
struct Scales {
  Array values;
  bool are_multipliers;

  [[nodiscard]] Array in_form(bool multipliers) const {
    // Not inverse(), which later versions of Eigen may approximate.
    return multipliers == are_multipliers ? values : Array(1 / values);
  }
};

inline float to_power_of_two(float value, bool upward) {
  if (!std::isfinite(value)) return value;
  const uint32_t bits = std::bit_cast<uint32_t>(value) + (upward ? 0x7FFFFF : 0);
  return std::bit_cast<float>(bits & 0xFF800000);
}

/// Floors are selections and not max(): a comparison is false for a NaN, which so passes through.
template <class Array>
Scales<Array> scales_for(Array amax, Type fp8, int margin, const Convention& convention) {
  using Zero = Convention::Zero;
  const Zero zero = convention.zero;
  const float floor = convention.floor;
  const float top = max_of(fp8);
  const bool multiplies = convention.apply == Convention::Apply::multiply;
  if (zero == Zero::amax_floor) amax = (amax < floor).select(floor, amax);
  if (zero == Zero::amax_plus) amax += floor;

  Array values;
  if (multiplies) {
    values = convention.via_reciprocal ? Array(top * (1 / amax)) : Array(top / amax);
    values = values.unaryExpr([=](float value) { return std::ldexp(value, -margin); });
    if (zero == Zero::one_unless_finite) values = values.isInf().select(max_of(Type::f32), values);
    if (zero == Zero::scale_floor) values = (values > 1 / floor).select(1 / floor, values);
  } else {
    values = convention.via_reciprocal ? Array(amax * (1 / top)) : Array(amax / top);
    values = values.unaryExpr([=](float value) { return std::ldexp(value, margin); });
    if (zero == Zero::scale_floor) values = (values < floor).select(floor, values);
  }
  if (convention.power_of_two) {
    values = values.unaryExpr([=](float value) { return to_power_of_two(value, !multiplies); });
  }
  if (zero == Zero::one) values = (amax == 0).select(1, values);
  if (zero == Zero::one_unless_finite) values = (amax == 0 || !amax.isFinite()).select(1, values);
  return {std::move(values), multiplies};
}

}  // namespace fp8check::reference::internal
