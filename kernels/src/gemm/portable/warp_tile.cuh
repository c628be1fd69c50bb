// A warp's share of a tile under mma.sync: multiplying, promoting and storing. The portable and the
// fused GEMM are both made of these, which is why their bits agree.
//
// A block of eight warps, two down and four across, computes kTileM x 128 of the output.
#pragma once

#include "gemm/epilogue.cuh"
#include "gemm/portable/portable.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::portable {

constexpr int kThreads = 256;
constexpr int kWarpsAcross = 4;
constexpr int kWarpCols = kPortableTileN / kWarpsAcross;
constexpr int kBandRows = 1024;

/// A thread's share of 16x16 outputs: two neighbouring rows of four neighbouring columns.
struct Patch {
  Float4 even_cols;
  Float4 odd_cols;

  __device__ __forceinline__ float& at(int row, int col) {
    return (col % 2 == 0 ? even_cols : odd_cols)[2 * row + col / 2];
  }
};

/// A thread's share of a warp's outputs. Its rows are numbered 0 to kRows, and likewise columns.
template <int kDown>
struct Sums {
  static constexpr int kAcross = kWarpCols / 16;
  static constexpr int kRows = 2 * kDown;
  static constexpr int kCols = 4 * kAcross;

  Patch patches[kDown][kAcross] = {};

  __device__ __forceinline__ float& at(int row, int col) {
    return patches[row / 2][col / 4].at(row % 2, col % 4);
  }
  /// Where the thread's row or column lies in the warp's outputs.
  static __device__ int row_offset(int row) {
    return 16 * (row / 2) + 2 * static_cast<int>(threadIdx.x % kWarpSize / 4) + row % 2;
  }
  static __device__ int col_offset(int col) {
    return 16 * (col / 4) + 4 * static_cast<int>(threadIdx.x % 4) + col % 4;
  }
};

/// kSteps of the four in a stage, from `first` on.
template <Type kA, Type kB, int kSteps, int kDown, class TileA, class TileB>
__device__ __forceinline__ void multiply(Sums<kDown>& part, Shared stage, int first, const TileA& a,
                                         bool a_along_k, const TileB& b, bool b_along_k) {
  constexpr int kAcross = Sums<kDown>::kAcross;
#pragma unroll
  for (int done = 0; done < kSteps; ++done) {
    const int step = first + done;
    const auto left = a.template fragments<kDown>(stage, step, a_along_k);
    const auto right = b.template fragments<kAcross>(stage + TileA::kBytes, step, b_along_k);
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        ptx::mma<kA, kB>(part.patches[i][j].even_cols, left[i], {right[j][0], right[j][2]});
        ptx::mma<kA, kB>(part.patches[i][j].odd_cols, left[i], {right[j][1], right[j][3]});
      }
    }
  }
}

/// Moves `part` into `total`, each sum times the factor of its row and column.
template <int kDown, class Factor>
__device__ __forceinline__ void promote(Sums<kDown>& part, Sums<kDown>& total, Factor factor_of) {
#pragma unroll
  for (int i = 0; i < Sums<kDown>::kRows; ++i) {
#pragma unroll
    for (int j = 0; j < Sums<kDown>::kCols; ++j) {
      total.at(i, j) = __fmaf_rn(part.at(i, j), factor_of(i, j), total.at(i, j));
      part.at(i, j) = 0;
    }
  }
}

template <int kDown>
__device__ __forceinline__ void promote(Sums<kDown>& part, Sums<kDown>& total) {
  promote(part, total, [](int /*row*/, int /*col*/) { return 1.0F; });
}

/// Not inlined: a thread calls it up to sixteen times, and it holds every output type.
static __device__ __noinline__ void store_run(const OutputWriter writer, int64_t row, int64_t col,
                                              Float4 values, bool accumulates) {
  if (accumulates) {
    const Float4 earlier = writer.load_earlier<4>([&](int i) { return std::array{row, col + i}; });
#pragma unroll
    for (int i = 0; i < 4; ++i) values[i] += earlier[i];
  }
  if (writer.takes_fours_until(col + 4)) return writer.store_four(row, col, values);
#pragma unroll
  for (int i = 0; i < 4; ++i) writer.store_column<1>(row, col + i, {values[i]});
}

template <int kDown>
__device__ __forceinline__ void write_output(const Epilogue& e, Sums<kDown>& sums,
                                             const TileRow<int64_t>& rows, int64_t col0) {
  using S = Sums<kDown>;
  const OutputWriter writer(e, rows.item, rows.end);
  const bool usual =
      !e.accumulates && bytes_of(e.out.type) == 2 && writer.takes_fours_until(col0 + kWarpCols);
  ColumnTerms columns[S::kCols];
  float of_rows[S::kRows];
#pragma unroll
  for (int j = 0; j < S::kCols; ++j)
    columns[j] = column_terms(e, rows.group, col0 + S::col_offset(j));
#pragma unroll
  for (int i = 0; i < S::kRows; ++i) of_rows[i] = row_factor(e, rows, S::row_offset(i));
#pragma unroll
  for (int i = 0; i < S::kRows; ++i) {
#pragma unroll
    for (int j = 0; j < S::kCols; j += 4) {
      Float4 run;
#pragma unroll
      for (int c = 0; c < 4; ++c)
        run[c] = scale_and_bias(sums.at(i, j + c), of_rows[i], columns[j + c]);
      if (usual) {
        writer.store_four_16_bit(rows.first + S::row_offset(i), col0 + S::col_offset(j), run);
      } else {
        store_run(writer, rows.first + S::row_offset(i), col0 + S::col_offset(j), run,
                  e.accumulates);
      }
    }
  }
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::portable
