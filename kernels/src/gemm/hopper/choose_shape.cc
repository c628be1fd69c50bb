// Chooses the tile, the split of K and the multicast from a model of the time that each would take.
#include <algorithm>
#include <cmath>
#include <limits>

#include "gemm/hopper/hopper.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

// Nanoseconds, fitted to `fp8check bench --serve --sweep`. One model serves the H100 and the H200,
// so that they split K alike and give the same bits.
constexpr double kLeastPerStage = 150;
constexpr double kPerStage = 60;
constexpr double kPerScaledStage = 45;
constexpr double kPerStageAndOutput = 0.017;
constexpr double kPerStoredOutput = 0.07;
constexpr double kMemoryBytesPerNs = 3300;
constexpr double kPerCluster = 600;
constexpr double kPerSplit = 500;
constexpr double kPerGatheredSlice = 250;
constexpr double kPerGatheredOutput = 0.07;
/// Over many waves the GPU is short of power, and the loads that a multicast saves buy speed.
constexpr double kShareOfLoads = 0.08;
/// Weights that several clusters read cannot be the first to leave the L2 cache.
constexpr double kCostOfRereading = 1.17;
/// In ragged groups those clusters also fall out of step.
constexpr double kCostOfRaggedRereading = 1.5;

/// The groups that are likely to have rows.
double groups_in_use(const GemmArgs& args, const Groups& groups) {
  const bool by_offsets = groups.grouping == Grouping::offsets;
  return static_cast<double>(by_offsets ? smaller<int64_t>(groups.count, args.m) : groups.count);
}

/// The last tile of a ragged group is half empty, on average.
double tiles_down_a_group(const Groups& groups, int height) {
  const double tiles = static_cast<double>(groups.expected_rows) / height;
  return groups.are_ragged() ? std::max(tiles + 0.5, 1.0) : std::ceil(tiles);
}

double estimate_time(const GemmArgs& args, const GemmParams& params, const HopperShape& shape,
                     const DeviceInfo& device) {
  const Groups& groups = params.groups;
  // A cluster must fit one GPC, and large ones leave about a quarter of the multiprocessors idle.
  const int room = shape.cluster() > 2 ? device.multiprocessors * 3 / 4 : device.multiprocessors;
  const double clusters = groups_in_use(args, groups) * tiles_down_a_group(groups, shape.height()) *
                          static_cast<double>(shape.across(args.n));
  const double waves = std::ceil(clusters / larger(room / shape.cluster(), 1));
  const auto stages = static_cast<double>(ceil_div(ceil_div(args.k, kBlock), shape.slices));
  const double outputs = shape.tile_m * shape.tile_n;

  // Each group's B comes from memory, and a pair that shares A waits for the later of two.
  const bool gains_by_a = shape.multicast == Multicast::a && groups.count == 1;
  const double shared_rows = gains_by_a                        ? shape.tile_m
                             : shape.multicast == Multicast::b ? shape.tile_n
                                                               : 0;
  const double saved =
      waves > 1 ? kShareOfLoads * shared_rows / 2 / (shape.tile_m + shape.tile_n) : 0;
  const double per_stage =
      std::max(kLeastPerStage, kPerStage + kPerStageAndOutput * outputs +
                                   (params.scale_depth != 0 ? kPerScaledStage : 0));
  const double multiplying =
      waves * (stages * per_stage * (1 - saved) + kPerStoredOutput * outputs);
  const double rereading = groups.are_ragged() ? kCostOfRaggedRereading : kCostOfRereading;
  const double rows_read =
      static_cast<double>(groups.expected_rows) +
      static_cast<double>(args.n) * (groups.expected_rows > shape.height() ? rereading : 1);
  const double reading =
      groups_in_use(args, groups) * rows_read * static_cast<double>(args.k) / kMemoryBytesPerNs;
  const double gathering =
      shape.slices > 1 ? waves * (kPerSplit + (kPerGatheredSlice + kPerGatheredOutput * outputs) *
                                                  (shape.slices - 1))
                       : 0;
  // The two overlap, though not perfectly.
  return std::max(multiplying, reading) + 0.5 * std::min(multiplying, reading) + gathering +
         (shape.cluster() > 1 ? kPerCluster : 0);
}

bool is_allowed(const GemmArgs& args, const Epilogue& e, const HopperShape& shape) {
  const GemmTuning& tuning = args.tuning;
  if (shape.tile_n == kWidestTileN && e.scaling == Scaling::block && e.bias.data != nullptr) {
    return false;
  }
  if (has_column_scales(e) && !takes_column_scales(shape.tile_m, shape.tile_n)) return false;
  if (tuning.tile_m != 0 && tuning.tile_m != shape.tile_m) return false;
  if (tuning.tile_n != 0 && tuning.tile_n != shape.tile_n) return false;
  if (tuning.multicast != Multicast::automatic && tuning.multicast != shape.multicast) return false;
  if (tuning.slices != 0 && tuning.slices != shape.slices) return false;
  return shape.slices == 1 || (shape.tile_n <= kMaxSplitTileN &&
                               shape.multicast == Multicast::none && !args.batch_invariant);
}

/// The slices that have work when K is cut into `slices` runs of equal length.
int used_slices(int64_t k, int slices) {
  const int64_t k_blocks = larger<int64_t>(ceil_div(k, kBlock), 1);
  return static_cast<int>(ceil_div(k_blocks, ceil_div(k_blocks, slices)));
}

}  // namespace

HopperShape choose_hopper_shape(const GemmArgs& args, const GemmParams& params,
                                const DeviceInfo& device) {
  HopperShape best;
  double least = std::numeric_limits<double>::infinity();
  for (const HopperTile& tile : hopper_tiles()) {
    for (int slices = 1; slices <= kMaxSlices; ++slices) {
      for (const Multicast multicast : {Multicast::none, Multicast::b, Multicast::a}) {
        HopperShape shape{tile.m, tile.n, slices, multicast};
        if (!is_allowed(args, params.epilogue, shape)) continue;
        shape.slices = used_slices(args.k, slices);
        const double time = estimate_time(args, params, shape, device);
        if (time >= least) continue;
        least = time;
        best = shape;
      }
    }
  }
  return best;
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
