#include "ops/gemm/our_gemm.h"

#include <fmt/core.h>

#include <algorithm>

namespace fp8check::harness {
namespace {

using kernels::GemmKernel;
using kernels::GemmPlan;
using kernels::Multicast;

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

std::vector<Path> unsplit_hopper_paths() {
  std::vector<Path> paths;
  std::ranges::transform(tiles_of(GemmKernel::hopper), back_inserter(paths), tile_path);
  const auto add = [&](const char* group, std::initializer_list<const char*> names) {
    for (const char* name : names) paths.push_back({group, name});
  };
  for (const char* group : {"a load", "b load"}) add(group, {"TMA", "realigned", "transposed"});
  paths.insert(paths.end(), {loop_path(false), loop_path(true)});
  add("store", {"TMA", "threads"});
  add("cluster", {"none", "shares a", "shares b"});
  return paths;
}

/// The case says it, and not the plan, so that a plan which ignores an argument is caught.
reference::Arithmetic declared_arithmetic(reference::Instruction instruction, const Case& c,
                                          int slices) {
  const ScalePair scales = scale_specs(c);
  const bool has_blocks = scale_depth(scales) != 0;
  const auto is_by_rows = [](const auto& spec) { return spec && spec->rows != ScaleSpec::kAll; };
  return {.instruction = instruction,
          .promotion = promotion_asked_by(c),
          .slices = slices,
          .scale_order = !has_blocks && std::ranges::any_of(scales, is_by_rows)
                             ? reference::ScaleOrder::b_then_a
                             : reference::ScaleOrder::product,
          .fused = has_blocks || !accumulates(c)};
}

void draw_operand_scales(Case& c, Random& random, bool takes_blocks_of_32) {
  std::vector<std::string> kinds{"scaling", "none", "tensor", "row", "1x128", "1x128", "128x128"};
  if (takes_blocks_of_32) kinds.insert(kinds.end(), {"1x32", "1x32", "32x32"});
  for (const std::string tensor : {"scale_a", "scale_b"}) {
    Case drawn = with_settings(c, "accumulation=promoted");
    drawn = with_settings(drawn, tensor + ".per=" + random.pick(kinds));
    drawn.set_number(tensor + ".dtype", random.pick({0, 0, 1, 2, 2, 2}));
    drawn.set_number(tensor + ".packing", random.between(0, 2));
    drawn.set_number(tensor + ".layout", random.between(0, 1));
    if (drawn.find(tensor + ".pad") != nullptr)
      drawn.set_number(tensor + ".pad", random.pick({0, 3}));
    if (!has_block_scales(drawn)) drawn.set(kAccumulation, c[kAccumulation]);
    if (!objection_to(drawn)) c = drawn;
  }
}

/// It needs several things at once, which chance seldom supplies.
void steer_to_the_tma_store(Case& c, Random& random) {
  c.set(kN, round_up(c[kN], 8));
  c.set(kOutType, random.pick({Type::bf16, Type::f16}));
  c.set_number("out.offset", 0);
  c.set_number("out.ld", c[kN] + 8 * random.pick({0, 0, 0, 1, 3}));
  drop_short_lds(c);
  if (random.percent(30)) step_aside(c, random, {{"n", -4}, {"out.offset", 4}, {"out.ld", 4}});
}

/// The Hopper kernel has no variant for some scales in some tiles.
void steer_to_a_hopper_variant(Case& c) {
  if (!has_block_scales(c)) return;
  const std::optional<ScaleSpec> of_b = scale_specs(c)[1];
  if (of_b && of_b->rows == 1) c.set(kTileCols, c[kTileRows]);
  if (c[kTileCols] == 256 && bias_type(c)) c.set(kBias, Bias::none);
}

/// Its F32 output goes by TMA too, which also adds it to what is there.
void steer_to_a_weight_gradient(Case& c, Random& random) {
  Case drawn = with_settings(c, "accumulation=promoted scale_a.per=1x128 scale_b.per=1x128");
  steer_to_a_hopper_variant(drawn);
  steer_to_the_tma_store(drawn, random);
  drawn.set(kOutType, Type::f32);
  if (drawn.find(kAccumulate.name) != nullptr && random.percent(50)) drawn.set(kAccumulate, true);
  if (!objection_to(drawn)) c = drawn;
}

/// A repack is no dependent launch, so behind one the GEMM's own waits are not tested.
void steer_past_the_repack(Case& c) {
  for (const std::string name : {"a", "b"}) {
    c = with_settings(c, fmt::format("{0}.layout=row {0}.offset=0", name));
    c.set_number(name + ".ld", round_up(c[kK], 16));
  }
}

void steer_gemm_kernel(GemmKernel kernel, Case& c, Random& random) {
  const bool hopper = kernel == GemmKernel::hopper;
  if (Random own = random.fork("scales"); own.percent(30)) draw_operand_scales(c, own, !hopper);
  if (!hopper) return;
  steer_to_a_hopper_variant(c);
  if (random.percent(35)) steer_to_the_tma_store(c, random);
  if (Random own = random.fork("gradient"); own.percent(4)) steer_to_a_weight_gradient(c, own);
  if (c[kLaunchMode] == LaunchMode::dependent && random.fork("repack").percent(80))
    steer_past_the_repack(c);
}

}  // namespace

const std::vector<Tile>& tiles_of(GemmKernel kernel) {
  static const std::vector<Tile> portable{{64, 128}, {128, 128}};
  static const std::vector<Tile> hopper{{128, 256}, {128, 192}, {128, 160}, {128, 128},
                                        {128, 96},  {128, 64},  {64, 64},   {64, 32}};
  return kernel == GemmKernel::hopper ? hopper : portable;
}

KeyPtr multicast_key(const std::function<bool(const Case&)>& is_free) {
  return choice_key(kMulticast, {"auto", "none", "a", "b"})
      .counting(0)
      .drawn([is_free](const Case& c, Random& random) {
        return is_free(c) ? random.pick({Multicast::none, Multicast::a, Multicast::b})
                          : Multicast::automatic;
      });
}

kernels::GemmArgs gemm_args(const Call& call) {
  const Case& c = call.spec;
  const auto operand = [&](const std::string& name, KeyName<Type> type) {
    const std::string scales = "scale_" + name;
    const Placement place = call.placement(name);
    kernels::GemmOperand given{call.data(name), to_kernels(c[type]), place.layout, place.ld};
    if (c.number(scales + ".per") == 0 && c.number(scales + ".dtype") == 0 &&
        call.placement(scales).ld == 0) {
      given.scale = call.data<float>(scales);
      given.scale_layout = call.placement(scales).layout;
    } else {
      given.scales = scales_of(call, scales);
    }
    return given;
  };
  kernels::GemmArgs args{.m = call.find("a")->spec.rows(),
                         .n = c[kN],
                         .k = c[kK],
                         .a = operand("a", kAType),
                         .b = operand("b", kBType),
                         .out = output_of(call, "out"),
                         .bias = bias_of(call),
                         .scaling = c[kScaling],
                         .accumulation = c[kAccumulation],
                         .batch_invariant = value_or_default(c, kInvariant),
                         .tuning = tuning_of(c),
                         .accumulate = accumulates(c)};
  args.tuning.slices = static_cast<int>(value_or_default(c, kSplit));
  args.tuning.multicast = c[kMulticast];
  return args;
}

Prepared prepare_as_planned(const Call& call, const GemmPlan& plan, kernels::GemmArgs& args) {
  const Case& c = call.spec;
  if (plan.workspace_bytes > 0) {
    args.workspace = call.add_workspace(plan.workspace_bytes, c[kWorkspaceOffset]).data();
    args.workspace_bytes = plan.workspace_bytes;
  }
  Prepared prepared{
      .launches = {}, .paths = paths_of(args, plan), .tile = {plan.path.tile_m, plan.path.tile_n}};
  check_the_plan(c, args.tuning, plan, tiles_of(args.kernel), prepared);
  if (const auto model = args.kernel == GemmKernel::hopper ? call.device.wgmma : call.device.mma) {
    prepared.rules.arithmetics["out"] =
        declared_arithmetic(*model, c, args.batch_invariant ? 1 : plan.slices);
  }
  return prepared;
}

Subject gemm_kernel_subject(GemmKernel kernel, const std::string& rows) {
  Subject subject;
  subject.hints.steer = std::bind_front(steer_gemm_kernel, kernel);
  if (kernel != GemmKernel::hopper) {
    subject.summary = "over cp.async and mma.sync, for sm_89 and later";
    // K: an instruction, a stage, and the ring of three.
    subject.hints.edges = {{rows, {16, 64, 128}}, {"n", {4, 32, 128}}, {"k", {16, 32, 128, 384}}};
    subject.paths = mma_paths(tiles_of(kernel));
    subject.has_model = [](const DeviceInfo& device) { return device.mma.has_value(); };
    return subject;
  }
  subject.summary = "over TMA and wgmma, for sm_90";
  // K: an instruction, a stage, and the shortest and longest rings.
  subject.hints.edges = {
      {rows, {16, 64, 128}}, {"n", {8, 64, 192, 256}}, {"k", {16, 32, 128, 512, 2048}}};
  subject.hints.refused_choices = {"1x32", "32x32"};
  subject.paths = unsplit_hopper_paths();
  subject.runs_on = [](const DeviceInfo& device) { return device.has_wgmma(); };
  subject.has_model = [](const DeviceInfo& device) { return device.wgmma.has_value(); };
  return subject;
}

std::vector<Case> tilings_of(GemmKernel kernel, const Case& c,
                             const std::function<bool(const Tile&)>& is_worth_a_try) {
  std::vector<Case> variants;
  for (const Tile& tile : tiles_of(kernel)) {
    if (!is_worth_a_try(tile)) continue;
    Case variant = c;
    variant.set(kTileRows, tile.rows);
    variant.set(kTileCols, tile.cols);
    for (const Multicast multicast : {Multicast::b, Multicast::a, Multicast::none}) {
      variant.set(kMulticast, multicast);
      if (kernel == GemmKernel::hopper || multicast == Multicast::none) variants.push_back(variant);
    }
  }
  return variants;
}

}  // namespace fp8check::harness
