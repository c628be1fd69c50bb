// Our two GEMM kernels.
#include <fmt/core.h>

#include "model/subject.h"
#include "ops/gemm/gemm.h"

namespace fp8check::harness {
namespace {

using kernels::GemmKernel;
using kernels::GemmPlan;

std::string tile_path(Tile tile) { return fmt::format("tile: {}x{}", tile.m, tile.n); }

std::string operand_path(char name, bool hopper, Layout layout, bool direct) {
  const bool col = layout == Layout::col;
  if (hopper)
    return fmt::format("{} load: {}", name, direct ? "TMA" : col ? "transposed" : "realigned");
  return fmt::format("{} load: {}{}", name, direct ? "cp.async" : "registers", col ? "+trans" : "");
}

std::vector<std::string> paths_of(const Case& c, const GemmPlan& plan) {
  if (c.m == 0 || c.n == 0) return {};
  const bool hopper = plan.kernel == GemmKernel::hopper;
  const GemmPlan::Path& path = plan.path;
  std::vector<std::string> paths{
      tile_path({path.tile_m, path.tile_n}), operand_path('a', hopper, c.a.layout, path.a_direct),
      operand_path('b', hopper, c.b.layout, path.b_direct),
      path.blocks_loop ? "tiles a block: several" : "tiles a block: one"};
  if (!hopper) return paths;
  paths.emplace_back(path.tma_store ? "store: TMA" : "store: threads");
  paths.emplace_back(plan.slices > 1                  ? "cluster: split K"
                     : path.multicast == Multicast::a ? "cluster: shares a"
                     : path.multicast == Multicast::b ? "cluster: shares b"
                                                      : "cluster: none");
  return paths;
}

std::vector<std::string> all_paths(const Domain& domain, bool hopper) {
  std::vector<std::string> paths;
  for (const Tile& tile : domain.tiles) paths.push_back(tile_path(tile));
  for (const char name : {'a', 'b'}) {
    paths.push_back(operand_path(name, hopper, Layout::row, true));
    if (!hopper) paths.push_back(operand_path(name, hopper, Layout::col, true));
    paths.push_back(operand_path(name, hopper, Layout::row, false));
    paths.push_back(operand_path(name, hopper, Layout::col, false));
  }
  paths.insert(paths.end(), {"tiles a block: one", "tiles a block: several"});
  if (hopper) {
    paths.insert(paths.end(), {"store: TMA", "store: threads", "cluster: none", "cluster: shares a",
                               "cluster: shares b", "cluster: split K"});
  }
  return paths;
}

Prepared prepare(Trial& trial, GemmKernel kernel) {
  const Case& c = trial.spec();
  Device& device = trial.device();
  kernels::GemmArgs args = static_cast<GemmTrial&>(trial).args();
  args.kernel = kernel;
  GemmPlan plan;
  if (const kernels::Status status = device.kernels().plan_gemm(args, plan); !status.ok()) {
    return Prepared::refusal(status);
  }
  if (plan.workspace_bytes > 0) {
    args.workspace = trial.add_workspace(plan.workspace_bytes, c.workspace_offset);
    args.workspace_bytes = plan.workspace_bytes;
  }

  Prepared prepared{{[&device, args] { return device.kernels().gemm(args, device.stream()); }}};
  prepared.paths = paths_of(c, plan);
  if (const auto model = kernel == GemmKernel::hopper ? device.info().wgmma : device.info().mma) {
    // The promotion and, where it is promised, the single slice come from the case and not the
    // plan, so that a plan which ignores an argument is caught.
    using reference::ScaleOrder;
    prepared.arithmetic = {*model, c.accumulation == Accumulation::fast ? 0 : reference::kBlock,
                           c.invariant ? 1 : plan.slices,
                           c.scaling == Scaling::row ? ScaleOrder::b_then_a : ScaleOrder::product};
  }
  return prepared;
}

/// The branch-free loop needs a whole tile, aligned and with K contiguous, and a K that fills the
/// ring. Chance supplies that to fewer than one case in a hundred.
void steer_portable(Case& c, Random& random) {
  Case plain = c;
  plain.m = c.tile_m != 0 ? c.tile_m : 64;
  plain.n = 128;
  plain.k = random.between(384, 1024);
  if (work_of(plain) > work_of(c) || !random.percent(60)) return;
  plain.a = {.type = c.a.type, .ld = round_up(plain.k, 16)};
  plain.b = {.type = c.b.type, .ld = round_up(plain.k, 16) + 16};
  plain.out.ld = 0;
  plain.accumulation = Accumulation::promoted;
  if (c.scaling == Scaling::block) plain.scaling = Scaling::row;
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

/// A shape whose K the planner would split, if it were allowed to.
void invite_a_split(Case& c) {
  c.m = std::min<int64_t>(c.m, 8);
  c.n = std::min<int64_t>(c.n, 16);
  c.k = 4096 + c.k % reference::kBlock;
  c.tile_m = c.tile_n = c.split = 0;
  c.multicast = Multicast::automatic;
}

/// The TMA store and a split K each need several things at once, which chance seldom supplies.
void steer_hopper(Case& c, Random& random) {
  if (c.split > 1 && c.k <= reference::kBlock && random.percent(80))
    c.k += c.split * reference::kBlock;
  if (c.invariant && random.percent(50)) invite_a_split(c);
  const bool stores_by_tma = random.percent(35);
  if (stores_by_tma) {
    c.n = round_up(c.n, 8);
    c.out = {.type = random.pick({Type::bf16, Type::f16})};
    c.out.ld = c.n + 8 * random.pick({0, 0, 0, 1, 3});
  }
  if (c.tile_n == 256 && c.scaling == Scaling::block)
    c.bias = Bias::none;  // It has no such variant.
  if (c.a.ld < line_length(c.a, c.m, c.k)) c.a.ld = 0;
  if (c.b.ld < line_length(c.b, c.n, c.k)) c.b.ld = 0;
  if (stores_by_tma && random.percent(30)) {
    step_aside(c, random, {{"n", -4}, {"out.offset", 4}, {"out.ld", 4}});
  }
}

}  // namespace

Subject portable_gemm_subject() {
  // K: an instruction, a stage, and the ring of three.
  const Domain domain{.row_edges = {16, 64, 128},
                      .col_edges = {4, 32, 128},
                      .k_edges = {16, 32, 128, 384},
                      .tiles = {{64, 128}, {128, 128}},
                      .steer = steer_portable};
  return {.name = "gemm_portable",
          .summary = "GEMM over cp.async and mma.sync, for sm_89 and later",
          .domain = domain,
          .paths = all_paths(domain, false),
          .prepare = [](Trial& trial) { return prepare(trial, GemmKernel::portable); },
          .has_model = [](const DeviceInfo& device) { return device.mma.has_value(); }};
}

Subject hopper_gemm_subject() {
  // K: an instruction, a stage, and the shortest and longest rings.
  const Domain domain{.row_edges = {16, 64, 128},
                      .col_edges = {8, 64, 192, 256},
                      .k_edges = {16, 32, 128, 512, 2048},
                      .tiles = {{128, 256}, {128, 192}, {128, 128, 8}, {128, 64, 8}, {64, 64, 8}},
                      .multicasts = true,
                      .steer = steer_hopper};
  return {.name = "gemm_hopper",
          .summary = "GEMM over TMA and wgmma, for sm_90",
          .domain = domain,
          .paths = all_paths(domain, true),
          .prepare = [](Trial& trial) { return prepare(trial, GemmKernel::hopper); },
          .runs_on = [](const DeviceInfo& device) { return device.has_wgmma(); },
          .has_model = [](const DeviceInfo& device) { return device.wgmma.has_value(); }};
}

}  // namespace fp8check::harness
