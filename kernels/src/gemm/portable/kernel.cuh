// The portable FP8 GEMM: mma.sync behind a cp.async pipeline, for sm_89 and later.
//
// A stage holds 128 values of K, which is also the interval of promotion, unless scales have
// blocks of 32.
#pragma once

#include "common/format_pair.h"
#include "gemm/groups.cuh"
#include "gemm/portable/block_scales.cuh"
#include "gemm/portable/operand_tile.cuh"
#include "gemm/portable/warp_tile.cuh"
#include "target/runtime.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace portable {

/// Three stages of the tall tile are 96 KB, and Ada allows a block 99.
constexpr int kStages = 3;
/// The K of one instruction.
constexpr int kStep = 32;

template <int kTileM>
constexpr int kStageBytes = (kTileM + kPortableTileN) * kBlock;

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
  const TileOrder<int64_t> order{count_tile_rows(p.groups, p.groups.most_down(e.m, kTileM)),
                                 ceil_div(e.n, kPortableTileN), kBandRows / kTileM};
  const auto stage_at = [](int stage) { return ptx::shared_base() + stage * kStageBytes<kTileM>; };

  for (int64_t tile = blockIdx.x; tile < order.count(); tile += gridDim.x) {
    const auto place = order.locate(tile);
    TileRow<int64_t> rows = find_tile_row(p.groups, e.m, kTileM, place[0]);
    const int64_t col0 = place[1] * kPortableTileN;
    TileA a(p.a, rows.first, warp_row, rows.item);
    TileB b(p.b, col0, warp_col, rows.group);
    rows.first += warp_row;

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
        multiply<kA, kB, 2>(part, stage_at(stage), 0, a, true, b, true);
        a.fetch_whole(stage_at(previous_stage()));
        b.fetch_whole(stage_at(previous_stage()) + TileA::kBytes);
        ptx::cp_async_commit();
        multiply<kA, kB, 2>(part, stage_at(stage), 2, a, true, b, true);
        promote(part, total);
      }
      part = {};
    }

    for (; block < k_blocks; ++block, stage = next_stage()) {
      await_stage();
      fetch(block + kStages - 1, previous_stage());
      if (e.scaling != Scaling::block) {
        multiply<kA, kB, 4>(part, stage_at(stage), 0, a, p.a.k_contiguous, b, p.b.k_contiguous);
        // Fast accumulation promotes once, at the end, into a total that is still zero.
        if (p.promote || block == k_blocks - 1) promote(part, total);
        continue;
      }
      const int steps = p.scale_depth / kStep;
#pragma unroll 1
      for (int step = 0; step < kBlock / kStep && block * kBlock + step * kStep < p.a.k;) {
        const BlockScales<kDown> scales(e, rows, col0 + warp_col, block * kBlock + step * kStep);
#pragma unroll 1
        for (const int end = step + steps; step < end; ++step) {
          multiply<kA, kB, 1>(part, stage_at(stage), step, a, p.a.k_contiguous, b,
                              p.b.k_contiguous);
        }
        scales.promote(part, total);
      }
    }

    write_output(e, total, rows, col0 + warp_col);
    __syncthreads();  // The next tile's first fetches overwrite stages that a slow warp reads.
  }
}

}  // namespace portable

template <int kTileM>
Status launch_portable_tile(const GemmParams& params, int blocks, Stream stream) {
  using namespace portable;
  const auto kernel =
      for_formats(params.a.type, params.b.type,
                  []<Type kA, Type kB>(Formats<kA, kB>) { return gemm_kernel<kTileM, kA, kB>; });
  return launch(kernel, {blocks, kThreads, kStages * kStageBytes<kTileM>}, stream, params);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
