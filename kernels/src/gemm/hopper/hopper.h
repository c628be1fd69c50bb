// The host side of the Hopper GEMM.
#pragma once

#include "gemm/params.h"
#include "target/runtime.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// The blocks of a split K form a cluster, and a portable cluster has at most eight.
inline constexpr int kMaxSlices = 8;
/// Wider tiles have no registers to spare for adding slices, and too many sums to be worth it.
inline constexpr int kMaxSplitTileN = 128;
/// What one warp stores at a time by TMA: 16 rows of 128 bytes.
inline constexpr int kStoreRows = 16;
inline constexpr int kStoreCols = 64;

/// With block scales, a tile this wide has no shared memory left for a bias.
inline constexpr int kWidestTileN = 256;

/// Block scales that differ in each column of the output need a register for each sum, which only
/// these tiles have.
constexpr bool takes_column_scales(int tile_m, int tile_n) { return tile_m == tile_n; }
constexpr bool has_column_scales(const Epilogue& e) {
  return e.scaling == Scaling::block && e.scale_b.differs_by_row();
}

/// How TMA loads an operand. It is slow to fill rows with zeros, so the last rows have a shorter
/// box. Rows of a stage that no box reaches hold stale bytes, which go only to outputs that are not
/// stored.
struct OperandBoxes {
  int rows = 0;       ///< Of a box. With multicast, each block of the pair loads half of a tile.
  int edge_rows = 0;  ///< Those that whole boxes leave.
  int all_rows = 0;
  bool is_shared = false;
  /// An operand that is read once only should not push the rest out of the L2 cache.
  bool streams = false;

  [[nodiscard]] constexpr int rows_from(int first) const {
    return first >= all_rows ? 0 : first + edge_rows == all_rows ? edge_rows : rows;
  }
};

struct OperandMaps {
  TensorMap whole;
  TensorMap edge;
};

struct HopperParams {
  OperandMaps a_maps;
  OperandMaps b_maps;
  TensorMap out;
  OperandBoxes a;
  OperandBoxes b;
  Epilogue epilogue;
  Groups groups;
  /// Of clusters: with multicast, each place is a pair of tiles. Ragged groups may go less far
  /// down.
  TileOrder<int> order;
  int cluster = 1;  ///< 2 with multicast, `slices` with a split K; never both.
  Multicast multicast = Multicast::none;
  int slices = 1;
  int k_blocks = 0;
  int slice_blocks = 0;
  int prefetched_blocks = 0;
  Type a_type = Type::e4m3;
  Type b_type = Type::e4m3;
  bool promote = true;
  bool tma_store = false;  ///< Of 16-bit elements.
  bool tma_store_f32 = false;
};

/// Instantiated for each of hopper_tiles(), each in its own file.
template <int kTileM, int kTileN>
Status launch_hopper_tile(const HopperParams& params, int blocks, Stream stream);

struct HopperTile {
  int m;
  int n;
  Status (*launch)(const HopperParams&, int, Stream);
};

template <int kTileM, int kTileN>
inline constexpr HopperTile kHopperTile{kTileM, kTileN, launch_hopper_tile<kTileM, kTileN>};

/// The tiles, largest first.
const std::array<HopperTile, 8>& hopper_tiles();

/// How the work is divided.
struct HopperShape {
  int tile_m = 0;
  int tile_n = 0;
  int slices = 1;
  Multicast multicast = Multicast::none;

  [[nodiscard]] int cluster() const { return multicast != Multicast::none ? 2 : slices; }
  /// Of a cluster. A pair that shares B is one above the other.
  [[nodiscard]] int height() const { return multicast == Multicast::b ? 2 * tile_m : tile_m; }
  /// Clusters across the output.
  [[nodiscard]] int64_t across(int64_t n) const {
    return ceil_div(n, multicast == Multicast::a ? 2 * tile_n : tile_n);
  }
};

/// The fastest shape that the tuning allows, by a model of the time. Its tile is 0 if there is
/// none.
HopperShape choose_hopper_shape(const GemmArgs& args, const GemmParams& params,
                                const DeviceInfo& device);

inline HopperShape shape_of(const GemmPlan& plan) {
  return {plan.path.tile_m, plan.path.tile_n, plan.slices, plan.path.multicast};
}

/// TMA counts in 32 bits.
bool hopper_can_address(const GemmParams& params);
/// It promotes only at the end of a stage.
inline bool hopper_takes_scales(const GemmParams& params) {
  return params.scale_depth % kBlock == 0;
}

Status plan_hopper(const GemmArgs& args, const GemmParams& params, const DeviceInfo& device,
                   GemmPlan& plan);
Status launch_hopper(const GemmParams& params, const GemmPlan& plan, uint8_t* workspace,
                     Stream stream);

/// A copy of an operand that TMA can read: K contiguous, each row aligned.
struct Repack {
  Operand source;
  uint8_t* target = nullptr;  ///< Null if there is nothing to do.
  int64_t ld = 0;
};

Status launch_repack(const Repack& a, const Repack& b, Stream stream);

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
