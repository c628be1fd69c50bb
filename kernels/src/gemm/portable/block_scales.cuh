// The scales of a warp's outputs, for one block of K.
#pragma once

#include "gemm/portable/warp_tile.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::portable {

/// Each lane loads the scales of a few rows and of one column. They arrive while the block is
/// multiplied, and are then passed round.
template <int kDown>
class BlockScales {
 public:
  /// For the block that starts at `k`. Outside the output, the last real scales will do.
  __device__ BlockScales(const Epilogue& e, const TileRow<int64_t>& rows, int64_t col0, int64_t k) {
    const int lane = static_cast<int>(threadIdx.x % kWarpSize);
    std::array<int64_t, kRowsInALane> mine;
#pragma unroll
    for (int i = 0; i < kRowsInALane; ++i) {
      mine[i] =
          e.scale_a.of_row(rows.item, smaller(rows.first + (i * kWarpSize + lane), rows.end - 1));
    }
    of_a_ = load_scales(e.scale_a, mine, k);
    of_b_ = load_scale(e.scale_b, rows.group, smaller(col0 + lane, e.n - 1), k);
  }

  __device__ __forceinline__ void promote(Sums<kDown>& part, Sums<kDown>& total) const {
    using S = Sums<kDown>;
    std::array<float, S::kRows> of_rows;
    std::array<float, S::kCols> of_cols;
#pragma unroll
    for (int i = 0; i < S::kRows; ++i) {
      // Four of a thread's rows lie among each 32.
      of_rows[i] = __shfl_sync(kWholeWarp, of_a_[i / 4], S::row_offset(i) % kWarpSize);
    }
#pragma unroll
    for (int j = 0; j < S::kCols; ++j)
      of_cols[j] = __shfl_sync(kWholeWarp, of_b_, S::col_offset(j));
    portable::promote(part, total, [&](int i, int j) { return of_rows[i] * of_cols[j]; });
  }

 private:
  static constexpr int kRowsInALane = 16 * kDown / kWarpSize;
  static_assert(kWarpCols == kWarpSize);

  std::array<float, kRowsInALane> of_a_;
  float of_b_;
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::portable
