// The Hopper FP8 GEMM: a persistent, warp-specialised kernel over TMA and wgmma.
//
// One producer warpgroup feeds a ring of stages, each 128 values of K deep. One or two consumer
// warpgroups multiply, promote and store. They meet only at mbarriers: `full` says that a stage has
// landed, and `empty` that every consumer has finished with it. The ring runs on from tile to tile,
// so the next tile loads while this one is stored.
//
// It is a dependent launch: it sets up and prefetches while the stream's previous kernel ends. Each
// producer waits for that kernel just before its first load, and the consumers wait for them.
//
// A cluster is either a pair of blocks that share one operand by multicast, or the slices of a
// split K, which are summed through distributed shared memory.
#pragma once

#include "common/format_pair.h"
#include "gemm/hopper/consumer.cuh"
#include "gemm/hopper/producer.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace hopper {

template <class C>
__global__ void __launch_bounds__(C::kThreads, 1)
    gemm_kernel(const __grid_constant__ HopperParams p) {
  // The shuffle tells the compiler that `warp` is uniform, which keeps descriptors out of
  // registers.
  const int warp = __shfl_sync(kWholeWarp, static_cast<int>(threadIdx.x / kWarpSize), 0);
  const int lane = static_cast<int>(threadIdx.x % kWarpSize);
  const bool paired = p.multicast != Multicast::none;

  // Several threads share the set-up, which is on the path to the first load.
  const auto init_ring = [&](int by_warp, Shared first, int arrivals) {
    if (warp != by_warp || !ptx::elect_one()) return;
#pragma unroll
    for (int stage = 0; stage < C::kStages; ++stage) {
      ptx::mbarrier_init(first + stage * C::kBarrierSetBytes, arrivals);
    }
    ptx::fence_mbarrier_init();
  };
  if (warp == 0 && ptx::elect_one()) {
    if (p.tma_store || (C::kColumnScaled && p.tma_store_f32)) ptx::prefetch_tensor_map(p.out);
    ptx::mbarrier_init(C::terms_full(), C::kTermThreads);
    ptx::mbarrier_init(C::terms_empty(), C::kConsumerThreads);
  }
  if (warp == 3 && p.k_blocks > 0 && ptx::elect_one()) {
    prefetch_maps(p.a, p.a_maps);
    prefetch_maps(p.b, p.b_maps);
  }
  init_ring(1, C::full(0), 2 + (C::kBlockScaled ? kWarpSize : 0));
  init_ring(2, C::empty(0), C::kConsumerWarps * (paired ? 2 : 1));

  if (p.groups.are_ragged()) ptx::wait_for_earlier_grid();  // It lists the tiles.
  Work<C> work(p);
  if (work.is_empty()) return;
  work.first = work.tile_at(ptx::cluster_index());
  __syncthreads();
  if (paired) ptx::cluster_sync_relaxed();  // The partner's barriers are ready as well.

  // Wide tiles need more than an even share of the registers, and the producer has them to spare.
  constexpr bool kMovesRegisters = C::kTileN > 128 || (C::kColumnScaled && C::kTileN == 128);
  if (warp < C::kConsumerWarps) {
    if constexpr (kMovesRegisters) ptx::claim_registers<232>();
    Consumer<C>(work, warp).run();
  } else {
    if constexpr (kMovesRegisters) ptx::release_registers<40>();
    const int role = warp - C::kConsumerWarps;
    // ptxas puts the last branch first, and so nearest to the code that has been fetched.
    if (C::kBlockScaled && role == 2) {
      if constexpr (C::kBlockScaled) load_block_scales(work, lane);
    } else if (role >= 2) {
      if (role == 3 && ptx::elect_one()) prefetch_first_tile(work);
      load_epilogue_terms(work, static_cast<int>(threadIdx.x % C::kTermThreads));
    } else if (ptx::elect_one()) {
      load_operand(work, role == 1);
    }
    __syncwarp();
    if (p.slices > 1) ptx::cluster_sync();  // The one in gather_slices, which counts every thread.
  }

  // A slice must not exit while the first may still be reading its sums.
  if (p.slices > 1) ptx::cluster_sync_relaxed();
}

template <class C>
Status launch_config(const HopperParams& p, int blocks, Stream stream) {
  return launch(gemm_kernel<C>, {blocks, C::kThreads, C::kSharedBytes, p.cluster, true}, stream, p);
}

/// Each pair of formats is a kernel of its own. One kernel that branched on them would be four
/// times as long, and fetching its instructions from a cold cache costs a small GEMM microseconds.
template <int kTileM, int kTileN, Mode kMode>
Status launch_mode(const HopperParams& p, int blocks, Stream stream) {
  return for_formats(p.a_type, p.b_type, [&]<Type kA, Type kB>(Formats<kA, kB>) {
    return launch_config<Config<kTileM, kTileN, kMode, kA, kB>>(p, blocks, stream);
  });
}

}  // namespace hopper

template <int kTileM, int kTileN>
Status launch_hopper_tile(const HopperParams& params, int blocks, Stream stream) {
  using namespace hopper;
  if constexpr (takes_column_scales(kTileM, kTileN)) {
    if (has_column_scales(params.epilogue)) {
      return launch_mode<kTileM, kTileN, Mode::column_scaled>(params, blocks, stream);
    }
  }
  if (params.epilogue.scaling == Scaling::block) {
    return launch_mode<kTileM, kTileN, Mode::block_scaled>(params, blocks, stream);
  }
  return params.promote ? launch_mode<kTileM, kTileN, Mode::promoted>(params, blocks, stream)
                        : launch_mode<kTileM, kTileN, Mode::fast>(params, blocks, stream);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
