// An Arithmetic says exactly how a GEMM rounds, and so fixes every bit of its result.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "fp8check/reference/instruction.h"

namespace fp8check::reference {

/// Block scales, and the slices of a split K, cover this many values of K.
inline constexpr int64_t kBlock = 128;

enum class ScaleOrder : uint8_t {
  product,   ///< x * fl(scale_a * scale_b)
  b_then_a,  ///< fl(x * scale_b) * scale_a
  a_then_b,  ///< fl(x * scale_a) * scale_b
};

struct Arithmetic {
  Instruction instruction = Instruction::wgmma;
  /// The instruction's accumulator restarts every so many values of K, a multiple of 32, and each
  /// part is added to an F32 total. Zero is fast accumulation, which never restarts.
  int64_t promotion = 0;
  /// K is cut into slices of ceil(blocks / slices) blocks, whose totals are added in order.
  int64_t slices = 1;
  ScaleOrder scale_order = ScaleOrder::product;
  /// Whether the last scale and the addition after it are one fused multiply-add.
  bool fused = true;
  /// The length of a slice is rounded up to a multiple of this, itself a multiple of 128.
  int64_t slice_unit = kBlock;
  /// The sum starts from its first product and not from +0, so products that are all -0 give -0.
  /// No tensor core does this.
  bool keeps_minus_zero = false;

  /// The values of K in each slice but the last.
  [[nodiscard]] int64_t slice_length(int64_t k) const {
    return ceil_div(ceil_div(k, slice_unit), slices) * slice_unit;
  }

  friend bool operator==(const Arithmetic&, const Arithmetic&) = default;
};

/// A name such as `wgmma/promote128/split6/scale-b-a`. Parts that have their default are left out.
std::string name_of(const Arithmetic& arithmetic);

/// The inverse of name_of. Throws std::invalid_argument, naming the part that it cannot read.
Arithmetic parse_arithmetic(std::string_view name);

}  // namespace fp8check::reference
