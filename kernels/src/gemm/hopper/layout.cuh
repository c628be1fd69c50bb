// One variant of the Hopper kernel: its threads, and what lies where in its shared memory.
#pragma once

#include "gemm/epilogue.cuh"
#include "gemm/groups.cuh"
#include "gemm/hopper/hopper.h"
#include "gemm/hopper/wgmma_tile.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper {

/// Under `block_scaled` a run of columns shares B's scale. Under `column_scaled` each has its
/// own.
enum class Mode : uint8_t { fast, promoted, block_scaled, column_scaled };

inline constexpr int kSharedLimit = 227 * 1024;
inline constexpr int kMaxStages = 16;
inline constexpr int kSlotBytes = kStoreRows * 128;
/// A tile's columns go in chunks: each fills one store slot. The last may be a half.
inline constexpr int kChunkCols = kStoreCols;

/// Where a tile's results go.
struct Origin {
  int row;
  int col;
  int end;  ///< Of its group's rows.
  int item;
};

struct Tile {
  TileRow<int> rows;
  int col;
};

template <int kM, int kN, Mode kHow, Type kAType, Type kBType>
struct Config {
  static constexpr int kTileM = kM;
  static constexpr int kTileN = kN;
  static constexpr Mode kMode = kHow;
  static constexpr Type kA = kAType;
  static constexpr Type kB = kBType;
  static constexpr bool kColumnScaled = kMode == Mode::column_scaled;
  static constexpr bool kBlockScaled = kMode == Mode::block_scaled || kColumnScaled;

  // Each consumer warpgroup has 64 rows of the tile. The producer warpgroup comes after them.
  static constexpr int kConsumerThreads = kTileM / kWarpgroupRows * kWarpgroupThreads;
  static constexpr int kConsumerWarps = kConsumerThreads / kWarpSize;
  static constexpr int kThreads = kConsumerThreads + kWarpgroupThreads;
  /// The last of its warps stage the epilogue's terms.
  static constexpr int kTermThreads = (kBlockScaled ? 1 : 2) * kWarpSize;

  /// A thread's sums: sums[4j + 2r + c] is row g + 8r and column 8j + 2t + c of its warp's 16 rows,
  /// for lane 4g + t.
  using Sums = std::array<float, kTileN / 2>;
  /// Promotion needs registers for a part beside the total, so the widest tile goes in two halves.
  static constexpr int kPartCols = kTileN == kWidestTileN ? kTileN / 2 : kTileN;

  static constexpr int kABytes = kTileM * kBlock;
  static constexpr int kStageBytes = kABytes + kTileN * kBlock;
  static constexpr int kChunks = ceil_div(kTileN, kChunkCols);
  /// The columns that share a scale of B, wherever the tile starts.
  static constexpr int kScaleCols = kTileN % kChunkCols == 0 ? kChunkCols : kChunkCols / 2;
  static constexpr int kScalesOfB = kColumnScaled ? kTileN : round_up(kTileN / kScaleCols, 4);
  static constexpr int kScaleBytes = kBlockScaled ? 4 * (kTileM + kScalesOfB) : 0;
  static constexpr int kTermCols = kBlockScaled && kTileN == kWidestTileN ? 0 : kTileN;
  static constexpr int kTermBytes =
      kTermCols * sizeof(ColumnTerms) + kTileM * sizeof(float) + sizeof(Origin);
  static constexpr int kBarrierSetBytes = 2 * sizeof(uint64_t);

  /// A warp has a slot for each chunk of its output. The widest tile gives up half for a fourth
  /// stage.
  static constexpr int kSlots = kTileN == kWidestTileN ? kChunks / 2 : kChunks;
  static constexpr int kSlottedCols = kSlots < kChunks ? kTileN / 2 : kTileN;
  static constexpr int kAllSlotBytes = kConsumerWarps * kSlots * kSlotBytes;
  static constexpr int kStages =
      smaller((kSharedLimit - kAllSlotBytes - kTermBytes - kBarrierSetBytes) /
                  (kStageBytes + kScaleBytes + kBarrierSetBytes),
              kMaxStages);

  static constexpr int kSlotsAt = kStages * kStageBytes;
  static constexpr int kScalesAt = kSlotsAt + kAllSlotBytes;
  static constexpr int kTermsAt = kScalesAt + kStages * kScaleBytes;
  static constexpr int kBarriersAt = kTermsAt + kTermBytes;
  static constexpr int kSharedBytes = kBarriersAt + (kStages + 1) * kBarrierSetBytes;
  static_assert(kStages >= 4, "fewer stages cost about 3%");
  static_assert(kTileM * kMaxSplitTileN * sizeof(float) <= kSlotsAt,
                "a split K parks sums in the stages");

  static __device__ Shared a_tile(int stage) { return ptx::shared_base() + stage * kStageBytes; }
  static __device__ Shared b_tile(int stage) { return a_tile(stage) + kABytes; }
  static __device__ Shared a_scale(int stage, int row) {
    return ptx::shared_base() + kScalesAt + stage * kScaleBytes + 4 * row;
  }
  static __device__ Shared b_scale(int stage, int index) { return a_scale(stage, kTileM + index); }
  /// A column that B's scale of this index covers. If each has its own, they lie in fours, which
  /// are those of one thread among 16 columns.
  static constexpr int column_of_scale(int index) {
    return kColumnScaled ? index / 16 * 16 + index / 2 % 2 * 8 + index / 4 % 4 * 2 + index % 2
                         : index * kScaleCols;
  }
  static __device__ Shared store_slot(int warp, int slot) {
    return ptx::shared_base() + kSlotsAt + (warp * kSlots + slot) * kSlotBytes;
  }
  static __device__ Shared column_terms(int col) {
    return ptx::shared_base() + kTermsAt + col * sizeof(ColumnTerms);
  }
  static __device__ Shared row_factor(int row) { return column_terms(kTermCols) + 4 * row; }
  static __device__ Shared origin() { return row_factor(kTileM); }

  // A set of barriers guards each stage, and one more set the epilogue's terms.
  static __device__ Shared full(int stage) {
    return ptx::shared_base() + kBarriersAt + stage * kBarrierSetBytes;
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
  TileOrder<int> order;
  int rank;  ///< In the cluster.
  int first_block;
  int end_block;
  Tile first{};  ///< Found during the set-up, which takes it off the path to the first load.

  __device__ explicit Work(const HopperParams& params)
      : p(params),
        order{count_tile_rows(p.groups, p.order.down), p.order.across, p.order.band},
        rank(ptx::cluster_rank()),
        first_block(p.slices > 1 ? rank * p.slice_blocks : 0),
        end_block(smaller(first_block + p.slice_blocks, p.k_blocks)) {}

  /// Ragged groups may have fewer tiles than the grid was made for.
  [[nodiscard]] __device__ bool is_empty() const { return ptx::cluster_index() >= order.count(); }

  /// Calls `body()` once for each of the block's tiles. There must be a first.
  template <class Body>
  __device__ __forceinline__ void repeat_for_tiles(Body body) const {
    int index = ptx::cluster_index();
    do {
      body();
    } while (advance(index));
  }

  /// The same with `body(tile)`.
  template <class Body>
  __device__ __forceinline__ void for_each_tile(Body body) const {
    Tile tile = first;
    for (int index = ptx::cluster_index();; tile = tile_at(index)) {
      body(tile);
      if (!advance(index)) return;
    }
  }

  [[nodiscard]] __device__ bool advance(int& index) const {
    return (index += ptx::cluster_count()) < order.count();
  }

  /// Of a cluster.
  [[nodiscard]] __device__ int height() const {
    return p.multicast == Multicast::b ? 2 * C::kTileM : C::kTileM;
  }

  /// The second tile of a pair may lie wholly outside the output. It still runs, because its
  /// partner needs its half of each shared load.
  [[nodiscard]] __device__ Tile tile_at(int index) const {
    const auto place = order.locate(index);
    TileRow<int> rows = find_tile_row(p.groups, static_cast<int>(p.epilogue.m), height(), place[0]);
    if (p.multicast == Multicast::b) rows.first += rank * C::kTileM;
    return {rows, (p.multicast == Multicast::a ? 2 * place[1] + rank : place[1]) * C::kTileN};
  }
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal::hopper
