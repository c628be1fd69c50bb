// The Hopper FP8 GEMM: a persistent, warp-specialised kernel over TMA and wgmma.
//
// One producer warpgroup feeds a ring of stages, each 128 values of K deep. One or two consumer
// warpgroups multiply, promote and store. They meet only at mbarriers: `full` says that a stage has
// landed, and `empty` that every consumer has finished with it. The ring runs on from tile to tile,
// so the next tile loads while this one is stored.
//
// A cluster is either a pair of blocks that share one operand by multicast, or the slices of a
// split K, which are summed through distributed shared memory.
#pragma once

#include "gemm/hopper/layout.cuh"
#include "gemm/hopper/store.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace hopper {

constexpr int kTermThreads = 2 * kWarpSize;
constexpr int kConsumerBarrier = 1;

// ---- The producer warpgroup: operands, block scales and epilogue terms each have their own warps.

template <class C>
__device__ __forceinline__ void load_operands(const Work<C>& work) {
  const HopperParams& p = work.p;
  Ring<C::kStages> ring;
  work.for_each_tile([&](int row0, int col0) {
    for (int block = work.first_block; block < work.end_block; ++block, ring.advance()) {
      const Shared full = C::full(ring.stage);
      const auto load = [&](Shared tile, const TensorMap& map, int first, int rows, bool shared) {
        if (!shared) return ptx::tma_load(tile, map, first, block * kBlock, full);
        const int half = work.rank * rows / 2;
        ptx::tma_load_multicast(tile + half * kBlock, map, first + half, block * kBlock, full,
                                0b11);
      };
      // A multicast writes into the partner's stage too, so `empty` counts its consumers as well.
      ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1);
      ptx::mbarrier_arrive_expect(full, C::kStageBytes);
      load(C::a_tile(ring.stage), p.a, row0, C::kTileM, p.multicast == Multicast::a);
      load(C::b_tile(ring.stage), p.b, col0, C::kTileN, p.multicast == Multicast::b);
    }
  });
}

/// By cp.async, which unlike TMA takes scales in any layout and at any alignment.
template <class C>
__device__ __forceinline__ void load_block_scales(const Work<C>& work, int lane) {
  const Epilogue& e = work.p.epilogue;
  const auto copy = [&](Shared target, const float* source, bool inside) {
    ptx::cp_async<4>(target, inside ? source : e.scale_a.data, inside ? 4 : 0);
  };
  Ring<C::kStages> ring;
  work.for_each_tile([&](int row0, int col0) {
    const int col = col0 + lane * kColsPerScale;
    for (int block = work.first_block; block < work.end_block; ++block, ring.advance()) {
      ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1);
#pragma unroll
      for (int i = 0; i < C::kTileM / kWarpSize; ++i) {
        const int row = i * kWarpSize + lane;
        copy(C::a_scale(ring.stage, row), e.scale_a.at(row0 + row, block), row0 + row < e.m);
      }
      if (lane < C::kBScales) {
        copy(C::b_scale(ring.stage, lane), e.scale_b.at(col / kBlock, block), col < e.n);
      }
      ptx::mbarrier_arrive_after_cp_async(C::full(ring.stage));
    }
  });
  ptx::cp_async_commit();
  ptx::cp_async_wait<0>();
}

/// Stages a tile's scales and bias during its main loop, so the epilogue never waits for memory.
template <class C>
__device__ __forceinline__ void load_epilogue_terms(const Work<C>& work, int thread) {
  const Epilogue& e = work.p.epilogue;
  Ring<1> ring;
  work.for_each_tile([&](int row0, int col0) {
    ptx::mbarrier_wait(C::terms_empty(), ring.lap ^ 1);
    for (int row = thread; row < C::kTileM; row += kTermThreads) {
      ptx::store_shared(C::row_factor(row), row_factor(e, row0 + row));
    }
    for (int col = thread; col < C::kTileN && has_column_terms(e); col += kTermThreads) {
      ptx::store_shared(C::column_terms(col), column_terms(e, col0 + col));
    }
    ptx::mbarrier_arrive(C::terms_full());
    ring.advance();
  });
}

// ---- The consumer warpgroups.

template <class C>
class Consumer {
 public:
  using Sums = typename C::Sums;

  __device__ Consumer(const Work<C>& work, int warp)
      : work_(work), warp_(warp), lane_(static_cast<int>(threadIdx.x % kWarpSize)) {}

  __device__ __forceinline__ void run() {
    const HopperParams& p = work_.p;
    TileWriter<C> writer(p, warp_);
    work_.for_each_tile([&](int row0, int col0) {
      Sums sums{};
      if (p.a_type == Type::e4m3) {
        p.b_type == Type::e4m3 ? multiply<Type::e4m3, Type::e4m3>(sums)
                               : multiply<Type::e4m3, Type::e5m2>(sums);
      } else {
        p.b_type == Type::e4m3 ? multiply<Type::e5m2, Type::e4m3>(sums)
                               : multiply<Type::e5m2, Type::e5m2>(sums);
      }
      if (p.slices > 1) {
        gather_slices(sums);
        if (work_.rank != 0) return;
      }
      writer.write(sums, row0, col0);
    });
    writer.drain();
  }

 private:
  template <Type kA, Type kB>
  __device__ __forceinline__ void multiply(Sums& sums) {
    if constexpr (C::kMode == Mode::fast) {
      multiply_fast<kA, kB>(sums);
    } else {
      multiply_promoted<kA, kB>(sums);
    }
  }

  /// One stage's wgmma are always in flight, so a stage is released one step late.
  template <Type kA, Type kB>
  __device__ __forceinline__ void multiply_fast(Sums& sums) {
    int previous = -1;
    for (int block = work_.first_block; block < work_.end_block; ++block, ring_.advance()) {
      ptx::mbarrier_wait(C::full(ring_.stage), ring_.lap);
      start_stage<kA, kB>(sums, my_a_tile(), describe_tile(C::b_tile(ring_.stage)), true);
      ptx::wgmma_wait<1>();
      if (previous >= 0) release(previous);
      previous = ring_.stage;
    }
    ptx::wgmma_wait<0>();
    ptx::pin(sums);
    if (previous >= 0) release(previous);
  }

  /// While one warpgroup adds its part to its total, the other has the tensor cores.
  template <Type kA, Type kB>
  __device__ __forceinline__ void multiply_promoted(Sums& sums) {
    constexpr int kParts = C::kTileN / C::kPartCols;
    std::array<float, C::kPartCols / 2> part{};
    for (int block = work_.first_block; block < work_.end_block; ++block, ring_.advance()) {
      ptx::mbarrier_wait(C::full(ring_.stage), ring_.lap);
#pragma unroll
      for (int h = 0; h < kParts; ++h) {
        const Shared b_part = C::b_tile(ring_.stage) + h * C::kPartCols * kBlock;
        start_stage<kA, kB>(part, my_a_tile(), describe_tile(b_part), false);
        const auto factors = read_block_factors(h);
        ptx::wgmma_wait<0>();
        ptx::pin(part);
        if (h == kParts - 1) release(ring_.stage);
#pragma unroll
        for (int i = 0; i < C::kPartCols / 2; ++i) {
          float& total = sums[h * C::kPartCols / 2 + i];
          total = C::kMode == Mode::block_scaled
                      ? __fmaf_rn(part[i], factors[2 * i / kColsPerScale][i / 2 % 2], total)
                      : total + part[i];
        }
      }
    }
  }

  /// fl(scale_a * scale_b) for each 64 columns of part `h` and each of the thread's two rows.
  __device__ __forceinline__ auto read_block_factors(int h) const {
    constexpr int kCount = static_cast<int>(ceil_div(C::kPartCols, kColsPerScale));
    std::array<Float2, kCount> factors{};
    if constexpr (C::kMode == Mode::block_scaled) {
      const int row = 16 * warp_ + lane_ / 4;
      const auto upper = ptx::load_shared<float>(C::a_scale(ring_.stage, row));
      const auto lower = ptx::load_shared<float>(C::a_scale(ring_.stage, row + 8));
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        // A part that is a whole block has one scale, which saves registers where they are scarce.
        const int index = h * kCount + (C::kPartCols == kBlock ? 0 : i);
        const auto scale_b = ptx::load_shared<float>(C::b_scale(ring_.stage, index));
        factors[i] = {upper * scale_b, lower * scale_b};
      }
    }
    return factors;
  }

  /// Each warp tells its own producer, and with multicast the partner's too.
  __device__ __forceinline__ void release(int stage) const {
    if constexpr (C::kMode == Mode::block_scaled) __syncwarp();  // All lanes have read the scales.
    if (work_.p.multicast == Multicast::none) {
      if (lane_ == 0) ptx::mbarrier_arrive(C::empty(stage));
    } else if (lane_ < 2) {
      ptx::mbarrier_arrive_cluster(ptx::in_block(C::empty(stage), lane_));
    }
  }

  /// Adds the other slices' sums to the first's, in order, so the result is the same on every run.
  __device__ __forceinline__ void gather_slices(Sums& sums) const {
    const auto parked = [](int i) {
      return C::a_tile(0) + 4 * (i * C::kConsumerThreads + 4 * threadIdx.x);
    };
    if (work_.rank != 0) {
      ptx::named_barrier(kConsumerBarrier, C::kConsumerThreads);  // No warp still reads a stage.
#pragma unroll
      for (int i = 0; i < C::kTileN / 2; i += 4) {
        ptx::store_shared(parked(i), Float4{sums[i], sums[i + 1], sums[i + 2], sums[i + 3]});
      }
    }
    ptx::cluster_sync();
    for (int slice = 1; slice < work_.p.slices && work_.rank == 0; ++slice) {
#pragma unroll
      for (int i = 0; i < C::kTileN / 2; i += 4) {
        const Float4 theirs = ptx::load_cluster(ptx::in_block(parked(i), slice));
#pragma unroll
        for (int j = 0; j < 4; ++j) sums[i + j] += theirs[j];
      }
    }
  }

  [[nodiscard]] __device__ uint64_t my_a_tile() const {
    return describe_tile(C::a_tile(ring_.stage) + warp_ / 4 * kWarpgroupRows * kBlock);
  }

  const Work<C>& work_;
  int warp_;
  int lane_;
  Ring<C::kStages> ring_;
};

// ---- The kernel.

template <class C>
__global__ void __launch_bounds__(C::kThreads, 1)
    gemm_kernel(const __grid_constant__ HopperParams p) {
  // The shuffle tells the compiler that `warp` is uniform, which keeps descriptors out of
  // registers.
  const int warp = __shfl_sync(kWholeWarp, static_cast<int>(threadIdx.x / kWarpSize), 0);
  const int lane = static_cast<int>(threadIdx.x % kWarpSize);
  const bool paired = p.multicast != Multicast::none;
  const Work<C> work(p);

  if (warp == C::kConsumerWarps && lane == 0 && p.k_blocks > 0) {
    ptx::prefetch_tensor_map(p.a);
    ptx::prefetch_tensor_map(p.b);
  }
  if (warp == 0) {
    if (lane < C::kStages) {
      ptx::mbarrier_init(C::full(lane), C::kMode == Mode::block_scaled ? 1 + kWarpSize : 1);
      ptx::mbarrier_init(C::empty(lane), C::kConsumerWarps * (paired ? 2 : 1));
    } else if (lane == C::kStages) {
      ptx::mbarrier_init(C::terms_full(), kTermThreads);
      ptx::mbarrier_init(C::terms_empty(), C::kConsumerThreads);
      if (p.tma_store) ptx::prefetch_tensor_map(p.out);
    }
    ptx::fence_mbarrier_init();
  }
  __syncthreads();
  if (paired) ptx::cluster_sync_relaxed();  // The partner's barriers are ready as well.

  // Wide tiles need more than an even share of the registers, and the producer has them to spare.
  constexpr bool kMovesRegisters = C::kTileN > 128;
  if (warp < C::kConsumerWarps) {
    if constexpr (kMovesRegisters) ptx::claim_registers<232>();
    Consumer<C>(work, warp).run();
  } else {
    if constexpr (kMovesRegisters) ptx::release_registers<40>();
    const int role = warp - C::kConsumerWarps;
    if (role == 0) {
      if (lane == 0) load_operands(work);
    } else if (role == 1) {
      if constexpr (C::kMode == Mode::block_scaled) load_block_scales(work, lane);
    } else {
      load_epilogue_terms(work, (role - 2) * kWarpSize + lane);
    }
    __syncwarp();
    if (p.slices > 1) ptx::cluster_sync();  // The one in gather_slices, which counts every thread.
  }

  // A block must not exit while another may still signal its barriers or read its sums.
  if (p.cluster > 1) ptx::cluster_sync_relaxed();
}

template <class C>
Status launch_config(const HopperParams& params, int blocks, Stream stream) {
  return launch(gemm_kernel<C>, {blocks, C::kThreads, C::kSharedBytes, params.cluster}, stream,
                params);
}

}  // namespace hopper

template <int kTileM, int kTileN>
Status launch_hopper_tile(const HopperParams& params, int blocks, Stream stream) {
  using namespace hopper;
  if (params.epilogue.scaling == Scaling::block) {
    return launch_config<Config<kTileM, kTileN, Mode::block_scaled>>(params, blocks, stream);
  }
  return params.promote
             ? launch_config<Config<kTileM, kTileN, Mode::promoted>>(params, blocks, stream)
             : launch_config<Config<kTileM, kTileN, Mode::fast>>(params, blocks, stream);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
