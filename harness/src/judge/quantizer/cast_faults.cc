#include "judge/quantizer/cast_faults.h"

#include <cmath>

#include "base/element_type.h"

namespace fp8check::harness {
namespace {

using reference::ScaleSetting;
using reference::Type;

template <float Neighbours::*kSide, bool kTiesOnly>
float to_one_side(float x, const GroupScale& scale, ScaleSetting types) {
  const float value = scale.scaled(x);
  if (!(std::abs(value) < max_of(types.fp8))) return value;
  const Neighbours around(types.fp8, std::abs(value));
  if (kTiesOnly && std::abs(value) != around.midpoint()) return value;
  return std::copysign(around.*kSide, value);
}

template <Type kType>
float through(float x, const GroupScale& scale, ScaleSetting /*types*/) {
  return rounded_to(kType, scale.scaled(x));
}

template <Type kType>
float with_narrow_input(float x, const GroupScale& scale, ScaleSetting /*types*/) {
  return scale.scaled(rounded_to(kType, x));
}

template <bool kRoundsFirst, bool kKeepsSign>
float with_flushed_output(float x, const GroupScale& scale, ScaleSetting types) {
  const float value = scale.scaled(x);
  const float tested = kRoundsFirst ? rounded_to(types.fp8, value) : value;
  if (!(std::abs(tested) < least_normal(types.fp8))) return value;
  return kKeepsSign ? std::copysign(0.0F, value) : 0;
}

float with_flushed_input(float x, const GroupScale& scale, ScaleSetting types) {
  return scale.scaled(std::abs(x) < least_normal(types.input) ? std::copysign(0.0F, x) : x);
}

float without_nan(float x, const GroupScale& scale, ScaleSetting /*types*/) {
  const float value = scale.scaled(x);
  return std::isnan(value) ? 0 : value;
}

float without_minus_zero(float x, const GroupScale& scale, ScaleSetting types) {
  const float value = scale.scaled(x);
  return rounded_to(types.fp8, value) == 0 ? 0 : value;
}

float unscaled(float x, const GroupScale& /*scale*/, ScaleSetting /*types*/) { return x; }

constexpr std::string_view kFlushes = "It flushes subnormal FP8 values to zero.";

constexpr std::array<CastFault, 15> kCastFaults{{
    {"It rounds ties away from zero, and not to even.", to_one_side<&Neighbours::above, true>},
    {"It rounds ties toward zero, and not to even.", to_one_side<&Neighbours::below, true>},
    {"It rounds toward zero: truncation instead of rounding.",
     to_one_side<&Neighbours::below, false>},
    {"It has an extra rounding: the scaled value passes through F16.", through<Type::f16>},
    {"It has an extra rounding: the scaled value passes through BF16.", through<Type::bf16>},
    {"It has an extra rounding: x passes through F16.", with_narrow_input<Type::f16>},
    {"It has an extra rounding: x passes through BF16.", with_narrow_input<Type::bf16>},
    {kFlushes, with_flushed_output<false, false>},
    {kFlushes, with_flushed_output<false, true>},
    {kFlushes, with_flushed_output<true, false>},
    {kFlushes, with_flushed_output<true, true>},
    {"It flushes subnormal inputs to zero.", with_flushed_input},
    {"It gives zero for what should be NaN.", without_nan},
    {"It loses the sign of zero.", without_minus_zero},
    {"It leaves out the scale.", unscaled},
}};

}  // namespace

std::span<const CastFault> cast_faults() { return kCastFaults; }

int64_t wrong_codes_in(const Group& group, const GroupScale& scale, const reference::FP8Cast& cast,
                       const CastFault* fault) {
  return std::ranges::count_if(group.elements, [&](const Group::Element& e) {
    const float scaled =
        fault != nullptr ? fault->scaled(e.x, scale, group.setting) : scale.scaled(e.x);
    return !same_value(group.setting.fp8, cast(scaled), e.code);
  });
}

int64_t wrong_codes_in(const Groups& groups, const Convention& convention, const CastFault* fault) {
  int64_t count = 0;
  for (const Group& group : groups) {
    count += wrong_codes_in(group, group.scale_under(convention), {convention, group.setting.fp8},
                            fault);
  }
  return count;
}

}  // namespace fp8check::harness
