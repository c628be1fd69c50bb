// The portable FP8 GEMM: mma.sync behind a cp.async pipeline, for sm_89 and later.
//
// A block of eight warps, two down and four across, computes kTileM x 128 of the output. A stage
// holds 128 values of K, which is also the interval of promotion and of block scales.
#pragma once

#include "gemm/epilogue.cuh"
#include "gemm/portable/operand_tile.cuh"
#include "gemm/portable/portable.h"
#include "target/runtime.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace portable {

constexpr int kThreads = 256;
constexpr int kWarpsAcross = 4;
constexpr int kWarpCols = kPortableTileN / kWarpsAcross;
/// Three stages of the tall tile are 96 KB, and Ada allows a block 99.
constexpr int kStages = 3;
constexpr int kBandRows = 1024;

template <int kTileM>
constexpr int kStageBytes = (kTileM + kPortableTileN) * kBlock;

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

/// Steps [kFirst, kEnd) of the four in a stage.
template <Type kA, Type kB, int kFirst, int kEnd, int kDown, class TileA, class TileB>
__device__ __forceinline__ void multiply(Sums<kDown>& part, Shared stage, const TileA& a,
                                         bool a_along_k, const TileB& b, bool b_along_k) {
  constexpr int kAcross = Sums<kDown>::kAcross;
#pragma unroll
  for (int step = kFirst; step < kEnd; ++step) {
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

/// Moves `part` into `total`, each row times its factor.
template <int kDown, class Factor>
__device__ __forceinline__ void promote(Sums<kDown>& part, Sums<kDown>& total, Factor factor_of) {
#pragma unroll
  for (int i = 0; i < Sums<kDown>::kRows; ++i) {
    const float factor = factor_of(i);
#pragma unroll
    for (int j = 0; j < Sums<kDown>::kCols; ++j) {
      total.at(i, j) = __fmaf_rn(part.at(i, j), factor, total.at(i, j));
      part.at(i, j) = 0;
    }
  }
}

/// Not inlined: a thread calls it up to sixteen times, and it holds every output type.
static __device__ __noinline__ void store_run(const OutputWriter writer, int64_t row, int64_t col,
                                              const Float4 values) {
  if (writer.takes_fours_until(col + 4)) return writer.store_four(row, col, values);
#pragma unroll
  for (int i = 0; i < 4; ++i) writer.store_column<1>(row, col + i, {values[i]});
}

template <int kDown>
__device__ __forceinline__ void write_output(const Epilogue& e, Sums<kDown>& sums, int64_t row0,
                                             int64_t col0) {
  using S = Sums<kDown>;
  const OutputWriter writer(e);
  const bool usual = bytes_of(e.out.type) == 2 && writer.takes_fours_until(col0 + kWarpCols);
  ColumnTerms columns[S::kCols];
  float of_rows[S::kRows];
#pragma unroll
  for (int j = 0; j < S::kCols; ++j) columns[j] = column_terms(e, col0 + S::col_offset(j));
#pragma unroll
  for (int i = 0; i < S::kRows; ++i) of_rows[i] = row_factor(e, row0 + S::row_offset(i));
#pragma unroll
  for (int i = 0; i < S::kRows; ++i) {
#pragma unroll
    for (int j = 0; j < S::kCols; j += 4) {
      Float4 run;
#pragma unroll
      for (int c = 0; c < 4; ++c)
        run[c] = scale_and_bias(sums.at(i, j + c), of_rows[i], columns[j + c]);
      if (usual) {
        writer.store_four_16_bit(row0 + S::row_offset(i), col0 + S::col_offset(j), run);
      } else {
        store_run(writer, row0 + S::row_offset(i), col0 + S::col_offset(j), run);
      }
    }
  }
}

template <int kTileM, Type kA, Type kB>
__global__ void __launch_bounds__(kThreads, 1) gemm_kernel(const __grid_constant__ GemmParams p) {
  constexpr int kWarpRows = kTileM / 2;
  using TileA = OperandTile<kTileM, kThreads>;
  using TileB = OperandTile<kPortableTileN, kThreads>;
  constexpr int kDown = kWarpRows / 16;
  using S = Sums<kDown>;

  const Epilogue& e = p.epilogue;
  const int warp = static_cast<int>(threadIdx.x / kWarpSize);
  const int warp_row = warp / kWarpsAcross * kWarpRows;
  const int warp_col = warp % kWarpsAcross * kWarpCols;
  const int64_t k_blocks = ceil_div(p.a.k, kBlock);
  const TileOrder<int64_t> order{ceil_div(e.m, kTileM), ceil_div(e.n, kPortableTileN),
                                 kBandRows / kTileM};
  const auto stage_at = [](int stage) { return ptx::shared_base() + stage * kStageBytes<kTileM>; };

  for (int64_t tile = blockIdx.x; tile < order.count(); tile += gridDim.x) {
    const auto place = order.locate(tile);
    const int64_t row0 = place[0] * kTileM;
    const int64_t col0 = place[1] * kPortableTileN;
    TileA a(p.a, row0, warp_row);
    TileB b(p.b, col0, warp_col);

    // Past the end of K this commits an empty group, so that the count to wait for stays the same.
    const auto fetch = [&](int64_t block, int stage) {
      if (block < k_blocks) {
        const int k = available(p.a.k - block * kBlock, kBlock);
        a.fetch_next(stage_at(stage), k);
        b.fetch_next(stage_at(stage) + TileA::kBytes, k);
      }
      ptx::cp_async_commit();
    };
#pragma unroll 1
    for (int stage = 0; stage < kStages - 1; ++stage) fetch(stage, stage);

    S part;
    S total;
    int stage = 0;
    int64_t block = 0;
    // The barrier does two jobs: all threads' copies of this block have landed, and all warps are
    // done with the previous stage, which the next fetch overwrites.
    const auto await_stage = [] {
      ptx::cp_async_wait<kStages - 2>();
      __syncthreads();
    };
    const auto previous_stage = [&] { return stage == 0 ? kStages - 1 : stage - 1; };
    const auto next_stage = [&] { return stage == kStages - 1 ? 0 : stage + 1; };

    // The usual case has a loop with no branch in it, so that the compiler can overlap all its
    // work.
    if (a.is_plain() && b.is_plain() && p.promote && e.scaling != Scaling::block) {
      for (; block + kStages <= p.a.k / kBlock; ++block, stage = next_stage()) {
        await_stage();
        part = {};
        multiply<kA, kB, 0, 2>(part, stage_at(stage), a, true, b, true);
        a.fetch_whole(stage_at(previous_stage()));
        b.fetch_whole(stage_at(previous_stage()) + TileA::kBytes);
        ptx::cp_async_commit();
        multiply<kA, kB, 2, 4>(part, stage_at(stage), a, true, b, true);
        promote(part, total, [](int /*row*/) { return 1.0F; });
      }
      part = {};
    }

    for (; block < k_blocks; ++block, stage = next_stage()) {
      await_stage();
      fetch(block + kStages - 1, previous_stage());
      multiply<kA, kB, 0, 4>(part, stage_at(stage), a, p.a.k_contiguous, b, p.b.k_contiguous);

      // Fast accumulation promotes once, at the end, into a total that is still zero.
      if (e.scaling == Scaling::block) {
        const float scale_b = ptx::load<float>(e.scale_b.at(place[1], block));
        promote(part, total, [&](int i) {
          const int64_t row = smaller(row0 + warp_row + S::row_offset(i), e.m - 1);
          return ptx::load<float>(e.scale_a.at(row, block)) * scale_b;
        });
      } else if (p.promote || block == k_blocks - 1) {
        promote(part, total, [](int /*row*/) { return 1.0F; });
      }
    }

    write_output(e, total, row0 + warp_row, col0 + warp_col);
    __syncthreads();  // The next tile's first fetches overwrite stages that a slow warp still
                      // reads.
  }
}

}  // namespace portable

template <int kTileM>
Status launch_portable_tile(const GemmParams& params, int blocks, Stream stream) {
  using namespace portable;
  constexpr Type k4 = Type::e4m3;
  constexpr Type k5 = Type::e5m2;
  const bool b4 = params.b.type == k4;
  const auto kernel = params.a.type == k4
                          ? (b4 ? gemm_kernel<kTileM, k4, k4> : gemm_kernel<kTileM, k4, k5>)
                          : (b4 ? gemm_kernel<kTileM, k5, k4> : gemm_kernel<kTileM, k5, k5>);
  return launch(kernel, {blocks, kThreads, kStages * kStageBytes<kTileM>}, stream, params);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
