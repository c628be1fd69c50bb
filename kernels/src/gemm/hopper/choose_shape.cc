// Chooses the tile, the split of K and the multicast from a model of the time that each would take.
#include <algorithm>
#include <limits>

#include "gemm/hopper/hopper.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

/// Clock cycles for the whole GEMM. The constants are fitted to an H100.
double estimate_cycles(const GemmArgs& args, const HopperShape& shape, const DeviceInfo& device) {
  const double m = shape.tile_m;
  const double n = shape.tile_n;
  const auto blocks =
      static_cast<double>(shape.down(args.m) * shape.across(args.n) * shape.cluster());
  const double room = shape.cluster() > 2 ? device.multiprocessors * 0.88 : device.multiprocessors;
  const auto waves =
      static_cast<double>(ceil_div(static_cast<int64_t>(blocks), static_cast<int64_t>(room)));
  const double active = std::min(blocks, room);

  const double multiply = m * n / 32 + 100;
  const double a_rows =
      std::min<double>(m, static_cast<double>(args.m)) / (shape.multicast == Multicast::a ? 2 : 1);
  const double b_rows = n / (shape.multicast == Multicast::b ? 2 : 1);
  const double load = std::max((a_rows + b_rows) * kBlock * active / 3500, (m + n) * kBlock / 60);
  const auto steps = static_cast<double>(ceil_div(ceil_div(args.k, kBlock), shape.slices));
  const double reduce = shape.slices > 1 ? 1500 + (shape.slices - 1) * m * n / 8 : 0;
  return waves * (steps * (std::max(multiply, load) + 0.1 * load) + m * n / 24 + 300 + reduce) +
         (shape.cluster() > 1 ? 800 : 0);
}

bool is_allowed(const GemmArgs& args, const HopperShape& shape) {
  const GemmTuning& tuning = args.tuning;
  if (shape.tile_n == kWidestTileN && args.scaling == Scaling::block && args.bias.data != nullptr) {
    return false;
  }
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

HopperShape choose_hopper_shape(const GemmArgs& args, const DeviceInfo& device) {
  HopperShape best;
  double least = std::numeric_limits<double>::infinity();
  for (const HopperTile& tile : hopper_tiles()) {
    for (int slices = 1; slices <= kMaxSlices; ++slices) {
      for (const Multicast multicast : {Multicast::none, Multicast::b, Multicast::a}) {
        HopperShape shape{tile.m, tile.n, slices, multicast};
        if (!is_allowed(args, shape)) continue;
        shape.slices = used_slices(args.k, slices);
        const double cycles = estimate_cycles(args, shape, device);
        if (cycles >= least) continue;
        least = cycles;
        best = shape;
      }
    }
  }
  return best;
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
