// A GEMM's arguments once they have been checked, as both kernels take them.
#pragma once

#include "common/scales.h"
#include "fp8check/kernels/gemm.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

struct Operand {
  const uint8_t* data = nullptr;
  Extent extent;
  int64_t rows = 0;
  int64_t k = 0;
  int64_t ld = 0;
  Type type = Type::e4m3;
  bool k_contiguous = true;
  bool aligned = false;  ///< Every line starts on a multiple of 16 bytes.
};

/// All that follows the sum over K.
struct Epilogue {
  int64_t m = 0;
  int64_t n = 0;
  Scaling scaling = Scaling::tensor;
  ScaleGrid<const float> scale_a;
  ScaleGrid<const float> scale_b;
  GemmBias bias;
  GemmOutput out;
  bool out_in_fours = false;  ///< Every row starts on a multiple of four elements.
};

struct GemmParams {
  Operand a;
  Operand b;
  Epilogue epilogue;
  bool promote = true;
};

/// The order in which output tiles are taken: down a band of `band` tile rows, then across, so that
/// the tiles in flight share their operands in the L2 cache.
template <class Index>
struct TileOrder {
  Index down = 0;
  Index across = 0;
  Index band = 1;

  [[nodiscard]] constexpr Index count() const { return down * across; }

  /// The tile's row and column.
  [[nodiscard]] constexpr std::array<Index, 2> locate(Index tile) const {
    const Index band_index = tile / (band * across);
    const Index inside = tile - band_index * band * across;
    const Index height = smaller(band, down - band_index * band);
    // Odd bands run right to left, and so start on the columns that are still cached.
    const Index col = inside / height;
    return {band_index * band + inside % height, band_index % 2 == 0 ? col : across - 1 - col};
  }
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
