// One variant of the Hopper kernel: its threads, and what lies where in its shared memory.
#pragma once

#include "gemm/epilogue.cuh"
#include "gemm/hopper/hopper.h"
#include "gemm/hopper/wgmma_tile.cuh"

#ifndef FP8CHECK_MIN_SLOTS
#define FP8CHECK_MIN_SLOTS 2
#endif

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper {

enum class Mode : uint8_t { fast, promoted, block_scaled };

inline constexpr int kSharedLimit = 227 * 1024;
inline constexpr int kMaxStages = 16;
inline constexpr int kSlotBytes = kStoreRows * 128;
/// B's scale changes every 128 columns, and a tile may start halfway between changes.
inline constexpr int kColsPerScale = 64;

template <int kM, int kN, Mode kHow>
struct Config {
  static constexpr int kTileM = kM;
  static constexpr int kTileN = kN;
  static constexpr Mode kMode = kHow;

  // Each consumer warpgroup has 64 rows of the tile. The producer warpgroup comes after them.
  static constexpr int kConsumerThreads = kTileM / kWarpgroupRows * kWarpgroupThreads;
  static constexpr int kConsumerWarps = kConsumerThreads / kWarpSize;
  static constexpr int kThreads = kConsumerThreads + kWarpgroupThreads;

  /// A thread's sums: sums[4j + 2r + c] is row g + 8r and column 8j + 2t + c of its warp's 16 rows,
  /// for lane 4g + t.
  using Sums = std::array<float, kTileN / 2>;
  /// Promotion needs registers for a part beside the total, so the widest tile goes in two halves.
  static constexpr int kPartCols = kTileN == 256 ? 128 : kTileN;

  static constexpr int kABytes = kTileM * kBlock;
  static constexpr int kStageBytes = kABytes + kTileN * kBlock;
  static constexpr int kBScales = static_cast<int>(ceil_div(kTileN, kColsPerScale));
  static constexpr int kScaleBytes = kMode == Mode::block_scaled ? 4 * (kTileM + 4) : 0;
  static constexpr int kTermBytes = kTileN * sizeof(ColumnTerms) + kTileM * sizeof(float);
  static constexpr int kBarrierPairBytes = 16;

  // Stages get all the room but two store slots a warp. What they leave over makes more slots.
  static constexpr int kChunks = static_cast<int>(ceil_div(kTileN, kStoreCols));
  static constexpr int kPerStage = kStageBytes + kScaleBytes + kBarrierPairBytes;
  static constexpr int kPerSlot = kConsumerWarps * kSlotBytes;
  static constexpr int kRoom = kSharedLimit - kTermBytes - kBarrierPairBytes;
  static constexpr int kStages =
      smaller((kRoom - smaller(kChunks, FP8CHECK_MIN_SLOTS) * kPerSlot) / kPerStage, kMaxStages);
  static constexpr int kSlots = smaller((kRoom - kStages * kPerStage) / kPerSlot, kChunks);

  static constexpr int kSlotsAt = kStages * kStageBytes;
  static constexpr int kScalesAt = kSlotsAt + kSlots * kPerSlot;
  static constexpr int kTermsAt = kScalesAt + kStages * kScaleBytes;
  static constexpr int kBarriersAt = kTermsAt + kTermBytes;
  static constexpr int kSharedBytes = kBarriersAt + (kStages + 1) * kBarrierPairBytes;
  static_assert(kSharedBytes <= kSharedLimit);
  static_assert(kTileM * kTileN * sizeof(float) <= kSlotsAt, "a split K parks sums in the stages");

  static __device__ Shared a_tile(int stage) { return ptx::shared_base() + stage * kStageBytes; }
  static __device__ Shared b_tile(int stage) { return a_tile(stage) + kABytes; }
  static __device__ Shared a_scale(int stage, int row) {
    return ptx::shared_base() + kScalesAt + stage * kScaleBytes + 4 * row;
  }
  static __device__ Shared b_scale(int stage, int index) { return a_scale(stage, kTileM + index); }
  static __device__ Shared store_slot(int warp, int slot) {
    return ptx::shared_base() + kSlotsAt + (warp * kSlots + slot) * kSlotBytes;
  }
  static __device__ Shared column_terms(int col) {
    return ptx::shared_base() + kTermsAt + col * sizeof(ColumnTerms);
  }
  static __device__ Shared row_factor(int row) { return column_terms(kTileN) + 4 * row; }

  // A pair of barriers guards each stage, and one more pair the epilogue's terms.
  static __device__ Shared full(int stage) {
    return ptx::shared_base() + kBarriersAt + stage * kBarrierPairBytes;
  }
  static __device__ Shared empty(int stage) { return full(stage) + 8; }
  static __device__ Shared terms_full() { return full(kStages); }
  static __device__ Shared terms_empty() { return empty(kStages); }
};

/// A place in a ring of stages, and the parity of the lap, which is what barriers are asked about.
template <int kStages>
struct Ring {
  int stage = 0;
  uint32_t lap = 0;

  __device__ __forceinline__ void advance() {
    if (++stage < kStages) return;
    stage = 0;
    lap ^= 1;
  }
};

/// A block's share of the work.
template <class C>
struct Work {
  const HopperParams& p;
  int rank;  ///< In the cluster.
  int first_block;
  int end_block;

  __device__ explicit Work(const HopperParams& params)
      : p(params),
        rank(static_cast<int>(blockIdx.x) % p.cluster),
        first_block(p.slices > 1 ? rank * p.slice_blocks : 0),
        end_block(smaller(first_block + p.slice_blocks, p.k_blocks)) {}

  /// Calls `body(row0, col0)` for each of the block's tiles. The second tile of a pair may lie
  /// wholly outside the output; it still runs, because its partner needs its half of each shared
  /// load.
  template <class Body>
  __device__ __forceinline__ void for_each_tile(Body body) const {
    const int clusters = static_cast<int>(gridDim.x) / p.cluster;
    for (int i = static_cast<int>(blockIdx.x) / p.cluster; i < p.order.count(); i += clusters) {
      const auto place = p.order.locate(i);
      body((p.multicast == Multicast::b ? 2 * place[0] + rank : place[0]) * C::kTileM,
           (p.multicast == Multicast::a ? 2 * place[1] + rank : place[1]) * C::kTileN);
    }
  }
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper
