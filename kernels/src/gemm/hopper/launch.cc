// Plans a Hopper GEMM, lays out its workspace, and launches it.
#include <algorithm>

#include "common/arguments.h"
#include "gemm/hopper/hopper.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

/// Short of 2^31 by more than a pair of tiles, so that no coordinate overflows.
constexpr int64_t kMaxSide = (int64_t{1} << 31) - 1024;
constexpr int64_t kMaxTmaStride = int64_t{1} << 39;
constexpr int64_t kWorkspaceAlignment = 256;
/// The rows of a band of tiles. A wave of large tiles then covers a near square of the output.
constexpr int kBandRows = 2048;

bool tma_can_read(const Operand& operand) {
  return operand.k == 0 || (operand.k_contiguous && operand.aligned && operand.ld < kMaxTmaStride);
}

int64_t repacked_bytes(const Operand& operand) {
  if (tma_can_read(operand)) return 0;
  return round_up(operand.rows * padded_ld(operand.k), kWorkspaceAlignment);
}

bool tma_can_write(const Epilogue& e) {
  const Strided out(e.out.data, e.out.type, e.m, e.n, e.out.ld);
  return bytes_of(e.out.type) == 2 && out.lines_aligned(16) && e.n % 8 == 0 &&
         out.ld < kMaxTmaStride;
}

/// Takes room from `workspace` if the operand needs repacking.
Repack plan_repack(const Operand& operand, uint8_t*& workspace) {
  if (tma_can_read(operand)) return {operand};
  const Repack repack{operand, workspace, padded_ld(operand.k)};
  workspace += repacked_bytes(operand);
  return repack;
}

/// With multicast, each block of the pair loads half of the shared tile's rows.
Status map_operand(const Repack& repack, int tile_rows, bool shared, TensorMap& map) {
  const Operand& source = repack.source;
  if (source.k == 0) return {};
  const bool repacked = repack.target != nullptr;
  return make_tensor_map({repacked ? repack.target : source.data, 1, source.rows, source.k,
                          repacked ? repack.ld : source.ld, shared ? tile_rows / 2 : tile_rows},
                         map);
}

}  // namespace

const std::array<HopperTile, 5>& hopper_tiles() {
  static constexpr std::array kTiles{kHopperTile<128, 256>, kHopperTile<128, 192>,
                                     kHopperTile<128, 128>, kHopperTile<128, 64>,
                                     kHopperTile<64, 64>};
  return kTiles;
}

bool hopper_can_address(const GemmParams& p) {
  return std::max({p.a.rows, p.b.rows, p.a.k}) <= kMaxSide &&
         ceil_div(p.a.rows, 64) * ceil_div(p.b.rows, 64) <= kMaxGrid / 128;
}

Status plan_hopper(const GemmArgs& args, const GemmParams& params, const DeviceInfo& device,
                   GemmPlan& plan) {
  if (device.architecture != 90) {
    return {Status::Code::unsupported_device, "kernel", "is the Hopper kernel, which needs sm_90"};
  }
  FP8CHECK_TRY(require(hopper_can_address(params), "kernel",
                       "is the Hopper kernel, which takes sides below 2^31 - 1024 and outputs "
                       "below 2^36 elements; the portable kernel has no such limit"));
  const HopperShape shape = choose_hopper_shape(args, device);
  FP8CHECK_TRY(require(shape.tile_m != 0, "tuning", "matches no shape of the Hopper kernel"));

  // Blocks stay and take tile after tile, except that a split K ends with its one reduction.
  const int64_t places = shape.down(args.m) * shape.across(args.n);
  const int resident = args.tuning.max_blocks > 0 ? args.tuning.max_blocks : device.multiprocessors;
  const int clusters =
      grid_for(places, shape.slices > 1 ? 0 : larger(resident / shape.cluster(), 1));

  plan.slices = shape.slices;
  plan.path = {.tile_m = shape.tile_m,
               .tile_n = shape.tile_n,
               .multicast = shape.multicast,
               .blocks = clusters * shape.cluster(),
               .blocks_loop = places > clusters,
               .a_direct = tma_can_read(params.a),
               .b_direct = tma_can_read(params.b),
               .tma_store = tma_can_write(params.epilogue)};
  const int64_t repacked = repacked_bytes(params.a) + repacked_bytes(params.b);
  if (repacked > 0 && places > 0) plan.workspace_bytes = repacked + kWorkspaceAlignment;
  return {};
}

Status launch_hopper(const GemmParams& params, const GemmPlan& plan, void* workspace,
                     Stream stream) {
  const GemmPlan::Path& path = plan.path;
  const HopperShape shape{path.tile_m, path.tile_n, plan.slices, path.multicast};
  const Epilogue& e = params.epilogue;

  auto* free_space = static_cast<uint8_t*>(workspace);
  free_space += -reinterpret_cast<uintptr_t>(workspace) % kWorkspaceAlignment;
  const Repack a = plan_repack(params.a, free_space);
  const Repack b = plan_repack(params.b, free_space);

  HopperParams p{};
  // TMA is slow to fill rows with zeros, so a short A is loaded only as far as it goes.
  // Rows of a stage past these hold stale bytes, which reach only output rows that are not stored.
  p.a_rows = static_cast<int>(smaller<int64_t>(path.tile_m, round_up(e.m, 16)));
  FP8CHECK_TRY(map_operand(a, p.a_rows, path.multicast == Multicast::a, p.a));
  FP8CHECK_TRY(map_operand(b, path.tile_n, path.multicast == Multicast::b, p.b));
  if (path.tma_store) {
    FP8CHECK_TRY(make_tensor_map({e.out.data, 2, e.m, e.n, e.out.ld, kStoreRows}, p.out));
  }
  p.epilogue = e;
  p.order = {static_cast<int>(shape.down(e.m)), static_cast<int>(shape.across(e.n)),
             static_cast<int>(shape.down(kBandRows))};
  p.cluster = shape.cluster();
  p.multicast = path.multicast;
  p.slices = plan.slices;
  p.k_blocks = static_cast<int>(ceil_div(params.a.k, kBlock));
  p.slice_blocks = static_cast<int>(ceil_div(p.k_blocks, plan.slices));
  p.a_type = params.a.type;
  p.b_type = params.b.type;
  p.promote = params.promote;
  p.tma_store = path.tma_store;
  p.streams_a = p.order.across == 1;
  p.streams_b = p.order.down == 1;

  if (a.target != nullptr || b.target != nullptr) FP8CHECK_TRY(launch_repack(a, b, stream));
  const auto* const tile = std::ranges::find_if(hopper_tiles(), [&](const HopperTile& t) {
    return t.m == path.tile_m && t.n == path.tile_n;
  });
  return tile->launch(p, path.blocks, stream);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
