// The FP8 copies that a linear layer makes of its operands, and where they lie.
#pragma once

#include <bit>

#include "common/arguments.h"
#include "fp8check/kernels/linear.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// Hands out matrices that TMA can read. Without a buffer it only counts their bytes.
class Arena {
 public:
  explicit Arena(const Buffer& buffer)
      : base_(round_up(larger<int64_t>(reinterpret_cast<intptr_t>(buffer.data), 1), kAlignment)) {}

  Fp8Output take(int64_t rows, int64_t cols) {
    const int64_t ld = padded_ld(cols);
    const auto address = base_ + used_;
    used_ += round_up(rows * ld, kAlignment);
    return {std::bit_cast<void*>(address), ld};
  }

  [[nodiscard]] size_t bytes() const { return used_ + kAlignment; }

 private:
  static constexpr int64_t kAlignment = 256;

  uintptr_t base_;  ///< Never null, so that a plan can be made before the buffer is.
  size_t used_ = 0;
};

/// A [rows, cols] operand, and its FP8 copies. Either is null unless it is needed.
struct Fp8Copies {
  Bf16Operand source;
  int64_t rows;
  int64_t cols;
  Fp8Output plain = {};
  Fp8Output transposed = {};

  [[nodiscard]] GemmOperand operand(const Fp8Output& copy) const {
    return {copy.data, source.fp8, Layout::row, copy.ld, source.scale};
  }

  /// Makes the copies and takes the amax, in one pass.
  Status make(const AmaxOutput& amax_output, int max_blocks, Stream stream) const {
    // Quantize reads lines, so to it a matrix in `col` layout is the transpose.
    const bool by_rows = source.layout == Layout::row;
    const Input lines{source.data, Type::bf16, by_rows ? rows : cols, by_rows ? cols : rows,
                      source.ld};
    if (plain.data == nullptr && transposed.data == nullptr) {
      return amax_output.data == nullptr ? Status{}
                                         : amax({lines, amax_output, max_blocks}, stream);
    }
    return quantize({.x = lines,
                     .out_type = source.fp8,
                     .out = by_rows ? plain : transposed,
                     .transposed = by_rows ? transposed : plain,
                     .scale = const_cast<float*>(source.scale),
                     .amax = amax_output,
                     .max_blocks = max_blocks},
                    stream);
  }
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
