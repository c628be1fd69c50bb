// Finds the scale of any element, whatever the kind, the type and the layout of the scales.
#pragma once

#include "common/basics.h"
#include "fp8check/kernels/scales.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

inline constexpr int kMxBlock = 32;
/// A swizzled tile's rows, and the blocks that it and a packed word hold.
inline constexpr int kSwizzledRows = 128;
inline constexpr int kPackedBlocks = 4;

constexpr int bytes_of(ScaleType type) {
  return type == ScaleType::f32 ? 4 : type == ScaleType::bf16 ? 2 : 1;
}

/// The bits of its value as an F32. 2^-127 and NaN each need a bit of the fraction.
constexpr uint32_t e8m0_to_f32(uint32_t code) {
  return code << 23 | (code == 0 || code == 255 ? 1U << 22 : 0);
}

/// A scale lies at `data + of_row(item, row) + of_col(col)`, for an element of the scaled matrix.
struct ScaleView {
  const uint8_t* data = nullptr;  ///< Null if every scale is 1.
  ScaleType type = ScaleType::f32;
  bool swizzled = false;
  bool has_rows = false;  ///< Not all rows share their scales.
  int depth = 0;          ///< The columns that share a scale, or 0 if all do.
  int row_shift = 0;
  int col_shift = 0;
  // In bytes.
  int64_t item_stride = 0;
  int64_t row_stride = 0;  ///< Of a row of tiles, if it is swizzled.
  int64_t block_stride = 0;
  int64_t four_blocks_stride = 0;

  [[nodiscard]] constexpr int64_t of_row(int64_t item, int64_t row) const {
    const int64_t r = row >> row_shift;
    return item * item_stride +
           (swizzled ? (r >> 7) * row_stride + (r & 31) * 16 + (r >> 5 & 3) * 4 : r * row_stride);
  }
  [[nodiscard]] constexpr int64_t of_col(int64_t col) const {
    const int64_t block = col >> col_shift;
    return (block >> 2) * four_blocks_stride + (block & 3) * block_stride;
  }
  [[nodiscard]] constexpr bool differs_by_row() const { return has_rows && row_shift == 0; }
};

/// Checks the scales of `items` matrices of [rows, cols], which lie one after another.
Status view_scales(const Scales& scales, int64_t items, int64_t rows, int64_t cols,
                   const char* argument, ScaleView& view);

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
