// Quantizers differ in small ways that change bits. A Convention says which way one goes.
#pragma once

#include <string>
#include <string_view>

#include "fp8check/reference/formats.h"

namespace fp8check::reference {

/// A real value is an FP8 value times the dequantization scale, or just the scale. The multiplier
/// is its inverse. The defaults are those of our kernels.
struct Convention {
  enum class Apply : uint8_t {
    reciprocal,  ///< The scale is amax / FP8_MAX, and an element is x * fl(1 / scale).
    divide,      ///< The same scale, and x / scale.
    multiply,    ///< The multiplier is FP8_MAX / amax, and an element is x * multiplier.
  };
  /// What keeps the scale of a block of zeros finite.
  enum class Zero : uint8_t {
    scale_floor,  ///< The scale is at least `floor`.
    amax_floor,   ///< The amax is at least `floor`.
    amax_plus,    ///< `floor` is added to the amax.
    one,          ///< An amax of zero gives a scale of 1.
    /// So do Inf and NaN, and a multiplier that overflows becomes the largest F32.
    one_unless_finite,
  };

  Overflow overflow = Overflow::saturate;
  Apply apply = Apply::reciprocal;
  bool inverse = false;  ///< What is given or reported is the multiplier, not the scale.
  /// The quotient of amax and FP8_MAX is taken as a product with the divisor's reciprocal.
  bool via_reciprocal = false;
  bool power_of_two = false;  ///< A scale from an amax is rounded up to one.
  bool keeps_nan = false;     ///< A NaN makes the amax NaN, and is not skipped.
  Zero zero = Zero::scale_floor;
  float floor = 1e-12F;  ///< Zero for the rules that have none.

  friend bool operator==(const Convention&, const Convention&) = default;
};

/// The nearest preset, and then each difference from it, such as `deepgemm/pow2`.
std::string name_of(const Convention& convention);

/// The presets are fp8check, pytorch, transformer-engine and deepgemm; without one, fp8check is
/// meant. Throws std::invalid_argument, naming the part that it cannot read.
Convention parse_convention(std::string_view name);

}  // namespace fp8check::reference
