// Plans a Hopper GEMM, lays out its workspace, and launches it.
#include <algorithm>

#include "common/arguments.h"
#include "gemm/hopper/hopper.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

constexpr int64_t kMaxTmaStride = int64_t{1} << 39;
constexpr int64_t kWorkspaceAlignment = 256;
/// The rows of a band of tiles. A wave of large tiles then covers a near square of the output.
constexpr int kBandRows = 2048;

bool tma_can_read(const Operand& operand) {
  return operand.k == 0 || (operand.k_contiguous && operand.aligned &&
                            larger(operand.ld, operand.item_stride) < kMaxTmaStride);
}

int64_t repacked_bytes(const Operand& operand) {
  if (tma_can_read(operand)) return 0;
  return round_up(operand.items * operand.rows * padded_ld(operand.k), kWorkspaceAlignment);
}

bool tma_can_write(const Epilogue& e) {
  const int bytes = bytes_of(e.out.type);
  const bool has_a_path = bytes == 2 ? !e.accumulates : bytes == 4 && has_column_scales(e);
  return has_a_path && e.out_aligned && e.n * bytes % 16 == 0 &&
         larger(e.out.ld, e.out_stride) < 2 * kMaxTmaStride / bytes;
}

/// Of B, for each block. More would hold up its first loads.
constexpr int kPrefetchedBytes = 32 << 10;

/// Groups share no operand, so a band that spanned several would only spread the reads.
int band_of(const Groups& groups, int height) {
  const int64_t rows = groups.count > 1 ? groups.expected_rows : kBandRows;
  return static_cast<int>(ceil_div(std::clamp<int64_t>(rows, 1, kBandRows), height));
}

/// A ragged group may have twice the rows that are expected.
bool is_b_read_once(const Groups& groups, int height) {
  return groups.expected_rows * (groups.are_ragged() ? 2 : 1) <= height;
}

/// Takes room from `workspace` if the operand needs repacking.
Repack plan_repack(const Operand& operand, uint8_t*& workspace) {
  if (tma_can_read(operand)) return {operand};
  const Repack repack{operand, workspace, padded_ld(operand.k)};
  workspace += repacked_bytes(operand);
  return repack;
}

OperandBoxes boxes_of(const Operand& operand, int tile_rows, bool is_shared, bool streams) {
  const auto all_rows = static_cast<int>(operand.rows);
  // A group may start at any row, so an operand shorter than a tile has shorter whole boxes too.
  const int rows =
      static_cast<int>(smaller<int64_t>(tile_rows, round_up(all_rows, 16))) / (is_shared ? 2 : 1);
  return {rows, all_rows % rows, all_rows, is_shared, streams};
}

Status map_operand(const Repack& repack, const OperandBoxes& boxes, OperandMaps& maps) {
  const Operand& source = repack.source;
  if (source.k == 0) return {};
  TensorMapSpec spec{source.data, 1,          source.rows,  source.k,
                     source.ld,   boxes.rows, source.items, source.item_stride};
  if (repack.target != nullptr) {
    spec.data = repack.target;
    spec.ld = repack.ld;
    if (source.items > 1) spec.item_stride = source.rows * repack.ld;
  }
  FP8CHECK_TRY(make_tensor_map(spec, maps.whole));
  spec.box_rows = boxes.edge_rows;
  return boxes.edge_rows != 0 ? make_tensor_map(spec, maps.edge) : Status{};
}

}  // namespace

const std::array<HopperTile, 8>& hopper_tiles() {
  static constexpr std::array kTiles{
      kHopperTile<128, 256>, kHopperTile<128, 192>, kHopperTile<128, 160>, kHopperTile<128, 128>,
      kHopperTile<128, 96>,  kHopperTile<128, 64>,  kHopperTile<64, 64>,   kHopperTile<64, 32>};
  return kTiles;
}

bool hopper_can_address(const GemmParams& p) {
  const int64_t rows = larger(p.a.rows, p.b.rows);
  return larger(rows, p.a.k) <= kMaxSide &&
         (p.b.items <= 1 || rows * padded_ld(p.a.k) < kMaxTmaStride) &&
         p.groups.most_down(p.a.rows, 64) * ceil_div(p.b.rows, 64) <= kMaxGrid / 128;
}

Status plan_hopper(const GemmArgs& args, const GemmParams& params, const DeviceInfo& device,
                   GemmPlan& plan) {
  if (device.architecture != 90) {
    return {Status::Code::unsupported_device, "kernel", "is the Hopper kernel, which needs sm_90"};
  }
  FP8CHECK_TRY(require(hopper_can_address(params), "kernel",
                       "is the Hopper kernel, which takes sides below 2^31 - 1024, items below "
                       "2^39 bytes and outputs "
                       "below 2^36 elements; the portable kernel has no such limit"));
  FP8CHECK_TRY(require(hopper_takes_scales(params), "kernel",
                       "is the Hopper kernel, which takes no blocks of 32; the portable one does"));
  const HopperShape shape = choose_hopper_shape(args, params, device);
  FP8CHECK_TRY(require(shape.tile_m != 0, "tuning", "matches no shape of the Hopper kernel"));

  // Blocks stay and take tile after tile, except that a split K ends with its one reduction.
  const int64_t places = params.groups.most_down(args.m, shape.height()) * shape.across(args.n);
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

Status launch_hopper(const GemmParams& params, const GemmPlan& plan, uint8_t* workspace,
                     Stream stream) {
  const GemmPlan::Path& path = plan.path;
  const HopperShape shape = shape_of(plan);
  const Epilogue& e = params.epilogue;

  uint8_t* free_space = aligned_up(workspace, kWorkspaceAlignment);
  const Repack a = plan_repack(params.a, free_space);
  const Repack b = plan_repack(params.b, free_space);

  HopperParams p{};
  p.a = boxes_of(params.a, path.tile_m, path.multicast == Multicast::a, shape.across(e.n) == 1);
  p.b = boxes_of(params.b, path.tile_n, path.multicast == Multicast::b,
                 is_b_read_once(params.groups, shape.height()));
  FP8CHECK_TRY(map_operand(a, p.a, p.a_maps));
  FP8CHECK_TRY(map_operand(b, p.b, p.b_maps));
  if (path.tma_store) {
    FP8CHECK_TRY(make_tensor_map({e.out.data, bytes_of(e.out.type), e.m, e.n, e.out.ld, kStoreRows,
                                  params.a.items, e.out_stride},
                                 p.out));
  }
  p.epilogue = e;
  p.groups = params.groups;
  p.order = {static_cast<int>(p.groups.most_down(e.m, shape.height())),
             static_cast<int>(shape.across(e.n)), band_of(p.groups, shape.height())};
  p.cluster = shape.cluster();
  p.multicast = path.multicast;
  p.slices = plan.slices;
  p.k_blocks = static_cast<int>(ceil_div(params.a.k, kBlock));
  p.slice_blocks = static_cast<int>(ceil_div(p.k_blocks, plan.slices));
  // Ragged groups have waited for the earlier kernel by the time that they know their tiles.
  p.prefetched_blocks = p.groups.are_ragged() ? 0 : kPrefetchedBytes / (kBlock * path.tile_n);
  p.a_type = params.a.type;
  p.b_type = params.b.type;
  p.promote = params.promote;
  (e.out.type == Type::f32 ? p.tma_store_f32 : p.tma_store) = path.tma_store;

  if (a.target != nullptr || b.target != nullptr) FP8CHECK_TRY(launch_repack(a, b, stream));
  const auto* const tile = std::ranges::find_if(hopper_tiles(), [&](const HopperTile& t) {
    return t.m == path.tile_m && t.n == path.tile_n;
  });
  return tile->launch(p, path.blocks, stream);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
