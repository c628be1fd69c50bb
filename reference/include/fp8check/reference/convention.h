// Quantizers differ in small ways that change bits. A Convention says which way one goes.
#pragma once

#include <string>
#include <string_view>

#include "fp8check/reference/formats.h"

namespace fp8check::reference {

/// A real value is an FP8 value times the dequantization scale, or just the scale. The multiplier
/// is its inverse. The defaults are those of our kernels.
struct Convention {
  /// An element's formula.
  enum class Apply : uint8_t {
    reciprocal,  ///< x * fl(1 / scale)
    divide,      ///< x / scale
    multiply,    ///< x * fl(FP8_MAX / amax)
  };
  /// The scale's formula.
  enum class Formula : uint8_t {
    like_elements,  ///< The third under Apply::multiply, and otherwise the second.
    amax_over_max,  ///< amax / FP8_MAX
    max_over_amax,  ///< The inverse of the multiplier FP8_MAX / amax.
  };
  /// What becomes of a block of zeros. Its values are zeros under every rule.
  enum class Zero : uint8_t {
    scale_floor,  ///< The scale is at least `floor`.
    amax_floor,   ///< The amax is at least `floor`.
    amax_plus,    ///< `floor` is added to the amax.
    one,          ///< An amax of zero gives a scale of 1.
    /// So do Inf and NaN, and a multiplier that overflows becomes the largest F32.
    one_unless_finite,
    scale_plus,  ///< `floor` is added to the scale.
    zero,        ///< There is no floor, and a scale of 0 gives values of 0.
    value,       ///< A scale of 0 becomes `floor`, and no other changes.
  };
  /// Which power of two a scale becomes.
  enum class Power : uint8_t {
    next,             ///< The next one up.
    next_by_log,      ///< The same through an F32 logarithm, which overlooks a small excess.
    ue8m0,            ///< The next one up from 2^-126 to 2^127, which NaN gives too.
    mx_ceil,          ///< The next one up from 2^-127 to 2^127.
    mx_floor,         ///< The amax's exponent less FP8_MAX's, and at least -127.
    mx_floor_by_log,  ///< The same through an F32 logarithm.
  };
  /// What `cap` limits.
  enum class Capped : uint8_t { nothing, amax, scale };
  /// Which multipliers FP8_MAX / amax become the largest value of the input's type.
  enum class InputMax : uint8_t { none, infinite, larger };
  /// What does not saturate, in spite of Overflow::saturate.
  enum class Unsaturated : uint8_t { nothing, inf, e5m2_inf, e5m2 };
  /// What the cast makes of NaN. A clamp written with fmin and fmax gives one of its bounds.
  enum class Nan : uint8_t { kept, to_max, to_min };

  Overflow overflow = Overflow::saturate;
  Apply apply = Apply::reciprocal;
  bool inverse = false;  ///< What is given or reported is the multiplier, not the scale.
  /// The quotient of amax and FP8_MAX is taken as a product with the divisor's reciprocal.
  bool via_reciprocal = false;
  bool power_of_two = false;  ///< A scale from an amax is rounded to one, as `power` says.
  bool keeps_nan = false;     ///< A NaN makes the amax NaN, and is not skipped.
  Zero zero = Zero::scale_floor;
  float floor = 1e-12F;  ///< Zero for the rules that have none.
  Formula formula = Formula::like_elements;
  bool approximate_quotient = false;  ///< The scale's formula divides with `div.full.f32`.
  bool approximate_division = false;  ///< Every other division does.
  Power power = Power::next;
  bool scale_in_input_type = false;   ///< The quotient is rounded to the type of x.
  bool limits_in_input_type = false;  ///< So are `floor` and `cap`.
  Capped capped = Capped::nothing;
  float cap = 0;
  InputMax input_max = InputMax::none;
  Unsaturated unsaturated = Unsaturated::nothing;
  Nan nan = Nan::kept;

  /// Whether the scale's formula gives the multiplier first.
  [[nodiscard]] constexpr bool derives_multiplier() const {
    return formula == Formula::like_elements ? apply == Apply::multiply
                                             : formula == Formula::max_over_amax;
  }

  friend bool operator==(const Convention&, const Convention&) = default;
};

/// The nearest preset, and then each difference from it, such as `deepgemm/pow2`.
std::string name_of(const Convention& convention);

/// docs/conventions.md lists the presets; without one, fp8check is meant. Throws
/// std::invalid_argument, naming the part that it cannot read.
Convention parse_convention(std::string_view name);

/// How many differences its name has.
int distance_from_a_preset(const Convention& convention);

}  // namespace fp8check::reference
