// A consumer warpgroup: 64 rows of each tile, from the first wgmma to the stored output.
#pragma once

#include "gemm/hopper/layout.cuh"
#include "gemm/hopper/store.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper {

template <class C>
class Consumer {
 public:
  __device__ Consumer(const Work<C>& work, int warp)
      : work_(work),
        warp_(warp),
        lane_(static_cast<int>(threadIdx.x % kWarpSize)),
        writer_(work.p, warp) {
    // Each warp tells its own producer of an empty stage, and with multicast the partner's too.
    const bool paired = work.p.multicast != Multicast::none;
    releases_ = lane_ < (paired ? 2 : 1);
    first_empty_ = ptx::in_block(C::empty(0), paired ? lane_ % 2 : work.rank);
  }

  __device__ __forceinline__ void run() {
    const int blocks = work_.end_block - work_.first_block;
    work_.repeat_for_tiles([&] {
      Sums sums;
      if (__builtin_expect(blocks > 0, true)) {
        multiply_first(sums);
        C::kMode == Mode::fast ? multiply_fast(sums, blocks - 1)
                               : multiply_promoted(sums, blocks - 1);
      } else {
        writer_.flush();
        sums = {};
      }
      if (C::kTileN <= kMaxSplitTileN && __builtin_expect(work_.p.slices > 1, false)) {
        gather_slices(sums);
        if (work_.rank != 0) return;
      }
      writer_.write(sums);
    });
    writer_.flush();
    ptx::tma_store_wait<0>();  // Shared memory must outlive the copies that read it.
  }

 private:
  using Sums = typename C::Sums;
  /// fl(scale_a * scale_b) for each of the thread's two rows, in each of its columns or chunks.
  using Factors = std::array<Float2, C::kColumnScaled ? C::kTileN / 4 : C::kTileN / C::kScaleCols>;
  struct Scales {
    Float2 of_rows;
    std::array<Float4, C::kColumnScaled ? C::kTileN / 16 : C::kScalesOfB / 4> of_b;
  };
  static constexpr int kConsumerBarrier = 1;

  /// There is no total yet, so even the widest tile takes this stage whole. The registers to spare
  /// hold the end of the previous tile, which is stored while the wgmma run.
  __device__ __forceinline__ void multiply_first(Sums& sums) {
    ptx::mbarrier_wait(C::full(ring_.stage), ring_.lap);
    Sums part;
    const Factors factors = start_with_factors(part, b_handle());
    if (C::kMode != Mode::fast) writer_.flush();
    ptx::wgmma_wait<0>();
    ptx::pin(part);
    release(ring_.stage);
    ring_.advance();
#pragma unroll
    for (int i = 0; i < C::kTileN / 2; ++i) {
      sums[i] = C::kBlockScaled ? promote(part[i], factors, i, 0) : part[i];
    }
  }

  /// A second warpgroup fills the tensor cores while this one waits. Alone, it must keep one
  /// stage's wgmma in flight, and so releases each stage a step late.
  __device__ __forceinline__ void multiply_fast(Sums& sums, int blocks) {
    constexpr int kInFlight = C::kTileN >= 128 ? 0 : 1;
    int previous = -1;
#pragma unroll 1
    for (int block = 0; block < blocks; ++block, ring_.advance()) {
      ptx::mbarrier_wait(C::full(ring_.stage), ring_.lap);
      start_stage<C::kA, C::kB>(sums, a_handle(), b_handle(), true);
      // The warpgroups store the previous tile in turn, so that one of them is always multiplying.
      const int turn = block - 2 * (warp_ / 4);
      writer_.flush(turn == 0, turn == 6);
      ptx::wgmma_wait<kInFlight>();
      const int finished = kInFlight == 0 ? ring_.stage : previous;
      if (finished >= 0) release(finished);
      if (kInFlight != 0) previous = ring_.stage;
    }
    ptx::wgmma_wait<0>();
    ptx::pin(sums);
    if (previous >= 0) release(previous);
    writer_.flush();
  }

  /// While one warpgroup adds its part to its total, the other has the tensor cores. They stay busy
  /// only if that gap is short, so all other work is done while this warpgroup's own wgmma run.
  __device__ __forceinline__ void multiply_promoted(Sums& sums, int blocks) {
    constexpr int kParts = C::kTileN / C::kPartCols;
    std::array<float, C::kPartCols / 2> part;
    bool landed = false;
    if constexpr (C::kTileN <= 64 && !C::kColumnScaled) {
#pragma unroll 1
      for (; blocks > 1; blocks -= 2) multiply_pair(sums);
    }
#pragma unroll 1
    for (; blocks > 0; --blocks) {
      if (!landed) ptx::mbarrier_wait(C::full(ring_.stage), ring_.lap);
      const int stage = ring_.stage;
      const TileHandle a = a_handle();
      const TileHandle b = b_handle();
      Factors factors;
#pragma unroll
      for (int h = 0; h < kParts; ++h) {
        if (h == 0) factors = start_with_factors(part, b);
        if (h > 0) start_stage<C::kA, C::kB>(part, a, b + handle_of(C::kPartCols * kBlock), false);
        if (h == kParts - 1) {
          ring_.advance();
          landed = ptx::mbarrier_test(C::full(ring_.stage), ring_.lap);
        }
        ptx::wgmma_wait<0>();
        ptx::pin(part);
        if (h == kParts - 1) release(stage);
#pragma unroll
        for (int j = 0; j < C::kPartCols / 2; ++j) {
          const int i = h * C::kPartCols / 2 + j;
          sums[i] = promote(part[j], factors, i, sums[i]);
        }
      }
    }
  }

  /// A narrow tile's wgmma are short beside their latency, so two stages go together.
  __device__ __forceinline__ void multiply_pair(Sums& sums) {
    std::array<Sums, 2> parts;
    std::array<int, 2> stages;
    std::array<Scales, 2> scales;
#pragma unroll
    for (int h = 0; h < 2; ++h, ring_.advance()) {
      stages[h] = ring_.stage;
      ptx::mbarrier_wait(C::full(stages[h]), ring_.lap);
      scales[h] = read_scales();
      start_stage<C::kA, C::kB>(parts[h], a_handle(), b_handle(), false);
    }
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const Factors factors = factors_of(scales[h]);
      h == 0 ? ptx::wgmma_wait<1>() : ptx::wgmma_wait<0>();
      ptx::pin(parts[h]);
      release(stages[h]);
#pragma unroll
      for (int i = 0; i < C::kTileN / 2; ++i) {
        sums[i] = promote(parts[h][i], factors, i, sums[i]);
      }
    }
  }

  /// The scales are read first, since loads are slow once the wgmma have shared memory.
  template <class Part>
  __device__ __forceinline__ Factors start_with_factors(Part& part, TileHandle b) const {
    const Scales scales = read_scales();
    start_stage<C::kA, C::kB>(part, a_handle(), b, false);
    return factors_of(scales);
  }

  static __device__ __forceinline__ Factors factors_of(const Scales& scales) {
    Factors factors{};
#pragma unroll
    for (size_t i = 0; i < factors.size() && C::kBlockScaled; ++i) {
      // In a tile of whole blocks, chunks share their factors in pairs, which saves registers.
      const size_t at = !C::kColumnScaled && C::kTileN % kBlock == 0 ? i & ~1 : i;
      const float of_b = scales.of_b[at / 4][at % 4];
      factors[i] = {scales.of_rows[0] * of_b, scales.of_rows[1] * of_b};
    }
    return factors;
  }

  __device__ __forceinline__ Scales read_scales() const {
    if (!C::kBlockScaled) return {};
    const int row = 16 * warp_ + lane_ / 4;
    Scales scales{{ptx::load_shared<float>(C::a_scale(ring_.stage, row)),
                   ptx::load_shared<float>(C::a_scale(ring_.stage, row + 8))},
                  {}};
#pragma unroll
    for (size_t i = 0; i < scales.of_b.size(); ++i) {
      const int first = C::kColumnScaled ? 16 * i + lane_ % 4 * 4 : 4 * i;
      scales.of_b[i] = ptx::load_shared<Float4>(C::b_scale(ring_.stage, first));
    }
    __syncwarp();  // Every lane has its scales before one of them releases the stage.
    return scales;
  }

  /// Adds a part to the total of sum `i`.
  static __device__ __forceinline__ float promote(float part, const Factors& factors, int i,
                                                  float total) {
    if (!C::kBlockScaled) return total + part;
    const Float2& of_rows = factors[C::kColumnScaled ? i / 4 * 2 + i % 2 : 2 * i / C::kScaleCols];
    return __fmaf_rn(part, of_rows[i / 2 % 2], total);
  }

  __device__ __forceinline__ void release(int stage) const {
    if (releases_) ptx::mbarrier_arrive_cluster(first_empty_ + stage * C::kBarrierSetBytes);
  }

  /// Adds the other slices' sums to the first's, in order, so the result is the same on every run.
  /// Neighbours are parked swapped: a vector in order would put each sum in its parts' bank.
  __device__ __forceinline__ void gather_slices(Sums& sums) const {
    const auto parked = [](int i) {
      return C::a_tile(0) + 4 * (i * C::kConsumerThreads + 4 * threadIdx.x);
    };
    if (work_.rank != 0) {
      ptx::named_barrier(kConsumerBarrier, C::kConsumerThreads);  // No warp still reads a stage.
#pragma unroll
      for (int i = 0; i < C::kTileN / 2; i += 4) {
        ptx::store_shared(parked(i), Float4{sums[i + 1], sums[i], sums[i + 3], sums[i + 2]});
      }
    }
    ptx::cluster_sync();
    for (int slice = 1; slice < work_.p.slices && work_.rank == 0; ++slice) {
#pragma unroll
      for (int i = 0; i < C::kTileN / 2; i += 4) {
        const Float4 theirs =
            ptx::load_cluster(ptx::in_block(parked(0), slice) + (parked(i) - parked(0)));
#pragma unroll
        for (int j = 0; j < 4; ++j) sums[i + j] += theirs[j ^ 1];
      }
    }
  }

  [[nodiscard]] __device__ TileHandle stage_handle() const {
    return handle_of(C::a_tile(0)) + ring_.stage * handle_of(C::kStageBytes);
  }
  [[nodiscard]] __device__ TileHandle a_handle() const {
    return stage_handle() + warp_ / 4 * handle_of(kWarpgroupRows * kBlock);
  }
  [[nodiscard]] __device__ TileHandle b_handle() const {
    return stage_handle() + handle_of(C::kABytes);
  }

  const Work<C>& work_;
  int warp_;
  int lane_;
  TileWriter<C> writer_;
  bool releases_;
  Shared first_empty_;
  Ring<C::kStages> ring_;
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper
