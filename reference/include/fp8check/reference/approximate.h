// A GPU's approximate reciprocal and division, bit for bit. docs/conventions.md has the rule.
#pragma once

#include <cstdint>

namespace fp8check::reference {

/// `rcp.approx.ftz.f32`: within one unit in the last place of 1 / x. A subnormal counts as zero,
/// whether it is the input or the result.
float approximate_reciprocal(float x);

/// `div.full.f32` by one divisor, as two products: fl(fl(x * prescale) * reciprocal).
struct ApproximateDivisor {
  explicit ApproximateDivisor(float divisor);

  float prescale;  ///< A power of two that keeps the divisor and its reciprocal normal.
  float reciprocal;
};

/// `div.full.f32`, which is Triton's `/` unless the divisor is a constant.
float approximate_quotient(float dividend, float divisor);

namespace internal {
/// offset^2 / 2^19 for 17 bits, from a squarer that never forms the partial products below that.
uint32_t truncated_square(uint32_t offset);
}  // namespace internal

}  // namespace fp8check::reference
