#include "ops/gemm/subjects.h"

#include <fmt/core.h>

#include <algorithm>

namespace fp8check::harness {
namespace {

using kernels::GemmKernel;
using kernels::GemmPlan;
using kernels::Multicast;
using reference::kBlock;

const std::vector<Tile> kPortableTiles{{64, 128}, {128, 128}};
const std::vector<Tile> kHopperTiles{{128, 256}, {128, 192}, {128, 128}, {128, 64}, {64, 64}};

/// The most slices of K that the Hopper kernel has for a tile of this width.
int64_t max_split_for(int64_t tile_cols) { return tile_cols <= 128 ? 8 : 1; }

Keys gemm_kernel_keys(const std::vector<Tile>& tiles, bool has_clusters) {
  const auto draw_split = [has_clusters](const Case& c, Random& random) -> int64_t {
    if (!has_clusters || c[kTileCols] == 0) return 0;
    const int64_t most = max_split_for(c[kTileCols]);
    return most > 1 && !c[kInvariant] && random.percent(35) ? random.between(2, most) : 1;
  };
  const auto draw_multicast = [](const Case& c, Random& random) {
    return c[kSplit] == 1 ? random.pick({Multicast::none, Multicast::a, Multicast::b})
                          : Multicast::automatic;
  };
  return {invariant_key(), workspace_offset_key(), tile_rows_key(tiles), tile_cols_key(tiles),
          number_key(kSplit, 0, 1024).drawn(draw_split),
          // Its choices are counted as paths.
          choice_key(kMulticast, {"auto", "none", "a", "b"}).counting(0).drawn(draw_multicast),
          max_blocks_key()};
}

Path hopper_load_path(const std::string& name, Layout layout, bool is_direct) {
  return {name + " load", is_direct ? "TMA" : layout == Layout::col ? "transposed" : "realigned"};
}

std::vector<Path> paths_of(const kernels::GemmArgs& args, const GemmPlan& plan) {
  if (args.m == 0 || args.n == 0) return {};
  const bool hopper = plan.kernel == GemmKernel::hopper;
  const auto load = hopper ? hopper_load_path : load_path;
  const GemmPlan::Path& path = plan.path;
  std::vector<Path> paths{tile_path({path.tile_m, path.tile_n}),
                          load("a", args.a.layout, path.a_direct),
                          load("b", args.b.layout, path.b_direct), loop_path(path.blocks_loop)};
  if (!hopper) return paths;
  paths.push_back({"store", path.tma_store ? "TMA" : "threads"});
  paths.push_back({"cluster", plan.slices > 1                  ? "split K"
                              : path.multicast == Multicast::a ? "shares a"
                              : path.multicast == Multicast::b ? "shares b"
                                                               : "none"});
  return paths;
}

std::vector<Path> all_hopper_paths() {
  std::vector<Path> paths;
  std::ranges::transform(kHopperTiles, back_inserter(paths), tile_path);
  const auto add = [&](const char* group, std::initializer_list<const char*> names) {
    for (const char* name : names) paths.push_back({group, name});
  };
  for (const char* group : {"a load", "b load"}) add(group, {"TMA", "realigned", "transposed"});
  paths.insert(paths.end(), {loop_path(false), loop_path(true)});
  add("store", {"TMA", "threads"});
  add("cluster", {"none", "shares a", "shares b", "split K"});
  return paths;
}

Prepared prepare_gemm(KernelSource kernels, GemmKernel kernel, const Call& call) {
  const Case& c = call.spec;
  const kernels::KernelLibrary& library = kernels(call.device.is_gpu);
  kernels::GemmArgs args = gemm_args(call);
  args.kernel = kernel;
  // Scales of one may be left out.
  if (c[kScales] == ScaleValues::one && c[kScaling] != Scaling::block) {
    if (c[kSeed] % 4 == 1) args.a.scale = nullptr;
    if (c[kSeed] % 4 == 3) args.b.scale = nullptr;
  }
  GemmPlan plan = used_plan();
  if (const kernels::Status status = library.plan_gemm(args, plan); !status.ok()) {
    const bool lacks_a_scale = args.a.scale == nullptr || args.b.scale == nullptr;
    kernels::GemmArgs with_both = gemm_args(call);
    with_both.kernel = kernel;
    return Prepared::ending_with(lacks_a_scale && library.plan_gemm(with_both, plan).ok()
                                     ? LaunchStatus::failed("it needs a scale that is optional")
                                     : LaunchStatus::of(status));
  }
  if (plan.workspace_bytes > 0) {
    args.workspace = call.add_workspace(plan.workspace_bytes, c[kWorkspaceOffset]).data();
    args.workspace_bytes = plan.workspace_bytes;
  }

  Prepared prepared{.launches = {[&library, args, stream = call.stream] {
                      return LaunchStatus::of(library.gemm(args, stream));
                    }},
                    .paths = paths_of(args, plan),
                    .tile = {plan.path.tile_m, plan.path.tile_n}};
  check_the_plan(c, args.tuning, plan, kernel == GemmKernel::hopper ? kHopperTiles : kPortableTiles,
                 prepared);
  if (const auto model = kernel == GemmKernel::hopper ? call.device.wgmma : call.device.mma) {
    // The promotion and, where it is promised, the single slice come from the case and not the
    // plan, so that a plan which ignores an argument is caught.
    using reference::ScaleOrder;
    prepared.rules.arithmetics["out"] = {
        *model, c[kAccumulation] == Accumulation::fast ? 0 : kBlock,
        c[kInvariant] ? 1 : plan.slices,
        c[kScaling] == Scaling::row ? ScaleOrder::b_then_a : ScaleOrder::product};
  }
  return prepared;
}

/// The branch-free loop needs a whole tile, aligned and with K contiguous, and a K that fills the
/// ring. Chance supplies that to fewer than one case in a hundred.
void steer_portable(Case& c, Random& random) {
  Case plain = with_settings(
      c, "n=128 a.layout=row b.layout=row a.offset=0 b.offset=0 out.ld=0 accumulation=promoted");
  plain.set(kM, c[kTileRows] != 0 ? c[kTileRows] : 64);
  plain.set(kK, random.between(384, 1024));
  if (work_of(plain) > work_of(c) || !random.percent(60)) return;
  plain.set_number("a.ld", round_up(plain[kK], 16));
  plain.set_number("b.ld", round_up(plain[kK], 16) + 16);
  if (c[kScaling] == Scaling::block) plain.set(kScaling, Scaling::row);
  c = plain;
  if (random.percent(40)) return;
  step_aside(c, random,
             {{"m", -1},
              {"n", -1},
              {"a.layout", 1},
              {"b.layout", 1},
              {"a.offset", 8},
              {"b.offset", 8},
              {"a.ld", 8},
              {"b.ld", 8},
              {"accumulation", 1}});
}

/// Gives the case a shape whose K the planner would split, if it were allowed to.
void make_deep_and_narrow(Case& c) {
  c = with_settings(c, "tile.m=0 tile.n=0 split=0 multicast=auto");
  c.set(kM, std::min<int64_t>(c[kM], 8));
  c.set(kN, std::min<int64_t>(c[kN], 16));
  c.set(kK, 4096 + c[kK] % kBlock);
}

/// The TMA store and a split K each need several things at once, which chance seldom supplies.
void steer_hopper(Case& c, Random& random) {
  if (c[kSplit] > 1 && c[kK] <= kBlock && random.percent(80)) c.set(kK, c[kK] + c[kSplit] * kBlock);
  if (c[kInvariant] && random.percent(50)) make_deep_and_narrow(c);
  const bool stores_by_tma = random.percent(35);
  if (stores_by_tma) {
    c.set(kN, round_up(c[kN], 8));
    c.set(kOutType, random.pick({Type::bf16, Type::f16}));
    c.set_number("out.offset", 0);
    c.set_number("out.ld", c[kN] + 8 * random.pick({0, 0, 0, 1, 3}));
  }
  // It has no such variant.
  if (c[kTileCols] == 256 && c[kScaling] == Scaling::block) c.set(kBias, Bias::none);
  drop_short_lds(c);
  if (stores_by_tma && random.percent(30)) {
    step_aside(c, random, {{"n", -4}, {"out.offset", 4}, {"out.ld", 4}});
  }
}

/// What a block carries from one tile to the next depends on the tile's shape, on the way it is
/// stored, and on how deep it is. Chance does not bring all of those together.
Subject with_looping_probes(const std::vector<Tile>& tiles, Subject subject) {
  for (const Tile& tile : tiles) {
    for (const char* depth : {"k=0 bias=bf16", "k=32", "k=272 scaling=block"}) {
      subject.probes.push_back(
          with_settings(subject.default_case(),
                        fmt::format("m={} n={} tile.m={} tile.n={} blocks=1 {}", tile.rows + 17,
                                    2 * tile.cols, tile.rows, tile.cols, depth)));
    }
  }
  return subject;
}

/// Each way to divide a GEMM that is worth a try. A split pays only if tiles are scarce.
std::vector<Case> tilings_of(const std::vector<Tile>& tiles, bool has_clusters, const Case& c,
                             const DeviceInfo& device) {
  std::vector<Case> variants;
  for (const Tile& tile : tiles) {
    const int64_t count =
        reference::ceil_div(c[kM], tile.rows) * reference::ceil_div(c[kN], tile.cols);
    if (count > 8 * int64_t{device.multiprocessors} && tile.cols < 128) continue;
    Case variant = c;
    variant.set(kTileRows, tile.rows);
    variant.set(kTileCols, tile.cols);
    variant.set(kSplit, 1);
    for (const Multicast multicast : {Multicast::b, Multicast::a, Multicast::none}) {
      variant.set(kMulticast, multicast);
      if (has_clusters || multicast == Multicast::none) variants.push_back(variant);
    }
    const int64_t most = has_clusters ? max_split_for(tile.cols) : 1;
    for (int64_t split = 2; split <= most && count * split <= device.multiprocessors; ++split) {
      variant.set(kSplit, split);
      variants.push_back(variant);
    }
  }
  return variants;
}

}  // namespace

kernels::GemmArgs gemm_args(const Call& call) {
  const Case& c = call.spec;
  const auto operand = [&](const std::string& name, KeyName<Type> type) {
    const Placement place = call.placement(name);
    return kernels::GemmOperand{call.data(name),
                                to_kernels(c[type]),
                                place.layout,
                                place.ld,
                                call.data<float>("scale_" + name),
                                call.placement("scale_" + name).layout};
  };
  kernels::GemmArgs args{.m = c[kM],
                         .n = c[kN],
                         .k = c[kK],
                         .a = operand("a", kAType),
                         .b = operand("b", kBType),
                         .out = output_of(call, "out"),
                         .bias = bias_of(call),
                         .scaling = c[kScaling],
                         .accumulation = c[kAccumulation],
                         .batch_invariant = c[kInvariant],
                         .tuning = tuning_of(c)};
  args.tuning.slices = static_cast<int>(c[kSplit]);
  args.tuning.multicast = c[kMulticast];
  return args;
}

Subject portable_gemm_subject(KernelSource kernels) {
  const Subject subject{
      .name = "gemm_portable",
      .summary = "GEMM over cp.async and mma.sync, for sm_89 and later",
      .operation = &gemm_operation(),
      .keys = gemm_kernel_keys(kPortableTiles, false),
      // K: an instruction, a stage, and the ring of three.
      .hints = {{{"m", {16, 64, 128}}, {"n", {4, 32, 128}}, {"k", {16, 32, 128, 384}}},
                steer_portable},
      .paths = mma_paths(kPortableTiles),
      .prepare = std::bind_front(prepare_gemm, kernels, GemmKernel::portable),
      .has_model = [](const DeviceInfo& device) { return device.mma.has_value(); },
      .variants = std::bind_front(tilings_of, kPortableTiles, false)};
  return with_looping_probes(kPortableTiles, subject);
}

Subject hopper_gemm_subject(KernelSource kernels) {
  const Subject subject{
      .name = "gemm_hopper",
      .summary = "GEMM over TMA and wgmma, for sm_90",
      .operation = &gemm_operation(),
      .keys = gemm_kernel_keys(kHopperTiles, true),
      // K: an instruction, a stage, and the shortest and longest rings.
      .hints = {{{"m", {16, 64, 128}}, {"n", {8, 64, 192, 256}}, {"k", {16, 32, 128, 512, 2048}}},
                steer_hopper},
      .paths = all_hopper_paths(),
      .prepare = std::bind_front(prepare_gemm, kernels, GemmKernel::hopper),
      .runs_on = [](const DeviceInfo& device) { return device.has_wgmma(); },
      .has_model = [](const DeviceInfo& device) { return device.wgmma.has_value(); },
      .variants = std::bind_front(tilings_of, kHopperTiles, true)};
  return with_looping_probes(kHopperTiles, subject);
}

}  // namespace fp8check::harness
