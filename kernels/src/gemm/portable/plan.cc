#include "common/arguments.h"
#include "gemm/portable/portable.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

Status plan_portable(const GemmArgs& args, const GemmParams& params, const DeviceInfo& device,
                     GemmPlan& plan) {
  const GemmTuning& tuning = args.tuning;
  FP8CHECK_TRY(require((tuning.tile_m == 0 || tuning.tile_m == 64 || tuning.tile_m == 128) &&
                           (tuning.tile_n == 0 || tuning.tile_n == kPortableTileN),
                       "tuning", "names a tile that the portable kernel does not have"));
  FP8CHECK_TRY(require(tuning.slices <= 1 && tuning.multicast <= Multicast::none, "tuning",
                       "asks the portable kernel to split K or to multicast"));

  // The short tile does less work a load, so it wins only where the tall one leaves the GPU idle.
  const int64_t across = ceil_div(args.n, kPortableTileN);
  const Groups& groups = params.groups;
  const bool small =
      groups.expected_rows <= 64 || groups.most_down(args.m, 64) * across <= device.multiprocessors;
  GemmPlan::Path& path = plan.path;
  path.tile_m = tuning.tile_m != 0 ? tuning.tile_m : small ? 64 : 128;
  path.tile_n = kPortableTileN;
  const int64_t tiles = groups.most_down(args.m, path.tile_m) * across;
  path.blocks = grid_for(tiles, tuning.max_blocks);
  path.blocks_loop = tiles > path.blocks;
  path.a_direct = params.a.aligned;
  path.b_direct = params.b.aligned;
  return {};
}

Status launch_portable(const GemmParams& params, const GemmPlan& plan, Stream stream) {
  return plan.path.tile_m == 64 ? launch_portable_tile<64>(params, plan.path.blocks, stream)
                                : launch_portable_tile<128>(params, plan.path.blocks, stream);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
