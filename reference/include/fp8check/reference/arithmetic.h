// An Arithmetic says exactly how a GEMM rounds, and so fixes every bit of its result.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fp8check/reference/instruction.h"

namespace fp8check::reference {

/// Block scales, and the slices of a split K, usually cover this many values of K.
inline constexpr int64_t kBlock = 128;

enum class ScaleOrder : uint8_t {
  product,   ///< x * fl(scale_a * scale_b)
  b_then_a,  ///< fl(x * scale_b) * scale_a
  a_then_b,  ///< fl(x * scale_a) * scale_b
};

/// How the totals of the slices of K become one.
enum class Reduction : uint8_t {
  in_order,
  pairwise,       ///< As cuBLASLt does on Ada.
  any_order,      ///< Atomic F32 additions, and then the scales.
  atomic,         ///< Each total is scaled, and then added atomically in F32.
  atomic_narrow,  ///< Each is scaled and cast, and then added atomically in the output's type.
};

/// With these, each element may have an order of its own.
constexpr bool is_unordered(Reduction reduction) { return reduction >= Reduction::any_order; }
inline constexpr int64_t kMaxUnorderedSlices = 32;

/// One sum runs through all blocks of scales, and between two it is multiplied by their ratio.
enum class Rescaling : uint8_t {
  none,
  divide,       ///< The ratio is an IEEE quotient.
  approximate,  ///< It is Triton's, from `div.full.f32`.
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
  /// The length of a slice is rounded up to a multiple of this, itself a multiple of 32.
  int64_t slice_unit = kBlock;
  /// The sum starts from its first product and not from +0, so products that are all -0 give -0.
  /// No tensor core does this.
  bool keeps_minus_zero = false;
  /// If not zero, K is cut into tiles this long, a multiple of 32, which the slices take in turn.
  int64_t interleave = 0;
  Reduction reduction = Reduction::in_order;
  Rescaling rescaling = Rescaling::none;
  /// The sum starts from zero, and `c` is added to it at the end.
  bool adds_c_last = false;
  /// If set, the result is cast to the output's type before the bias is added in this one.
  std::optional<Type> late_bias = {};
  /// Otherwise an FP8 output overflows to Inf or, in E4M3, to NaN.
  bool saturates = true;

  /// The values of K in each slice but the last, unless they are interleaved.
  [[nodiscard]] int64_t slice_length(int64_t k) const {
    return ceil_div(ceil_div(k, slice_unit), slices) * slice_unit;
  }

  friend bool operator==(const Arithmetic&, const Arithmetic&) = default;
};

/// Whether every part that it scales lies within one block of K.
bool takes_block_scales(const Arithmetic& arithmetic, int64_t block_depth = kBlock);

/// Throws std::invalid_argument if its members do not go together.
void validate(const Arithmetic& arithmetic);

/// A name such as `wgmma/promote128/split6/scale-b-a`. Parts that have their default are left out.
std::string name_of(const Arithmetic& arithmetic);

/// The inverse of name_of. Throws std::invalid_argument, naming the part that it cannot read.
Arithmetic parse_arithmetic(std::string_view name);

}  // namespace fp8check::reference
