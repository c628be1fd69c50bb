// The scales of an FP8 matrix [R,K], in any of the forms that libraries keep them in.
#pragma once

#include "fp8check/kernels/common.h"

namespace fp8check::kernels {

/// Which elements share a scale. With blocks, the scales are a matrix, whose sides are rounded up.
enum class ScaleKind : uint8_t {
  unset,
  none,  ///< Every scale is 1.
  tensor,
  row,
  block_1x128,
  block_128x128,
  block_1x32,
  block_32x32,
};

/// The byte `e` of an E8M0 scale means 2^(e - 127), and 255 means NaN.
enum class ScaleType : uint8_t { f32, bf16, e8m0 };

/// Where the scale of row r and block b lies in a matrix of [rows, blocks]. The last two are for
/// E8M0, have no `ld`, and round `blocks` up to a multiple of 4.
enum class ScaleLayout : uint8_t {
  row,  ///< r * ld + b
  col,  ///< b * ld + r
  /// DeepGEMM's: a column-major matrix of 32-bit words, each of which holds four blocks. With
  /// `rows` rounded up to a multiple of 4, that is (b / 4 * rows + r) * 4 + b % 4.
  packed,
  /// cuBLASLt's: tiles of 128 rows and 4 blocks, a row of tiles after another. Within a tile, it is
  /// r % 32 * 16 + r / 32 * 4 + b. `rows` is rounded up to a multiple of 128.
  swizzled,
};

struct Scales {
  const void* data = nullptr;
  ScaleKind kind = ScaleKind::unset;
  ScaleType type = ScaleType::f32;
  ScaleLayout layout = ScaleLayout::row;  ///< Of block scales. Others are dense.
  int64_t ld = 0;                         ///< Of block scales. Zero means dense.
};

}  // namespace fp8check::kernels
