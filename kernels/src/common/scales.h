// Where a quantizer writes F32 scales: one value, one a row, or one for each row and 128-block.
#pragma once

#include "common/basics.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

struct ScaleGrid {
  float* data = nullptr;
  int64_t row_stride = 0;
  int64_t block_stride = 0;

  static ScaleGrid dense(float* data, Layout layout, int64_t rows, int64_t blocks) {
    return layout == Layout::row ? ScaleGrid{data, blocks, 1} : ScaleGrid{data, 1, rows};
  }

  [[nodiscard]] constexpr float* at(int64_t row, int64_t block = 0) const {
    return data + row * row_stride + block * block_stride;
  }
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
