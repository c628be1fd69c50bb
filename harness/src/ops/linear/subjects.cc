#include "ops/linear/subjects.h"

namespace fp8check::harness {
namespace {

using kernels::GemmPlan;
using kernels::LinearPlan;
using kernels::Status;

const std::vector<Tile> kFusedTiles{{64, 128}, {128, 128}};

kernels::Bf16Operand bf16_operand(const Call& call, const std::string& name) {
  const Placement place = call.placement(name);
  return {call.data(name), call.data<float>("scale_" + name), place.layout, place.ld,
          to_kernels(fp8_of(call.spec, name))};
}

Prepared prepare_fused(KernelSource kernels, const Call& call) {
  const kernels::KernelLibrary& library = kernels(call.device.is_gpu);
  const kernels::FusedGemmArgs args = fused_gemm_args(call);
  GemmPlan plan = used_plan();
  if (const Status status = library.plan_fused_gemm(args, plan); !status.ok()) {
    return Prepared::ending_with(LaunchStatus::of(status));
  }
  const Tile tile{plan.path.tile_m, plan.path.tile_n};
  Prepared prepared{.launches = {[&library, args, stream = call.stream] {
                      return LaunchStatus::of(library.fused_gemm(args, stream));
                    }},
                    .paths = {tile_path(tile), load_path("a", args.a.layout, plan.path.a_direct),
                              load_path("b", args.b.layout, plan.path.b_direct),
                              loop_path(plan.path.blocks_loop)},
                    .tile = tile};
  check_the_plan(call.spec, args.tuning, plan, kFusedTiles, prepared);
  if (call.device.mma) {
    prepared.rules.arithmetics["out"] = {
        *call.device.mma, call.spec[kAccumulation] == Accumulation::fast ? 0 : reference::kBlock};
  }
  return prepared;
}

/// Gives `args` the buffers of the case's route, and plans the call with them.
template <class Args, class Plan>
Status equip(const Call& call, Args& args, Plan plan_call, LinearPlan& plan) {
  const Route route = call.spec[kRoute];
  const auto allocate = [&](size_t bytes) {
    return kernels::Buffer{call.add_workspace(bytes, call.spec[kWorkspaceOffset]).data(), bytes};
  };
  // A plan reads no buffer, so any address stands for one that does not exist yet.
  if (route != Route::fused) args.workspace.data = &plan;
  const Status status = plan_call(args, plan);
  if (!status.ok() || route == Route::fused) return status;
  args.workspace = allocate(plan.workspace_bytes);
  if (route == Route::saved && args.saved.data == nullptr) args.saved = allocate(plan.saved_bytes);
  return plan_call(args, plan);
}

Path operands_path(bool fused) {
  return {"operands", fused ? "quantized in the GEMM" : "quantized first"};
}

Prepared prepare_linear(KernelSource kernels, const Call& call) {
  const Case& c = call.spec;
  const kernels::KernelLibrary& library = kernels(call.device.is_gpu);
  Rules rules;
  // As for a GEMM, what the case promises comes from the case and not the plan.
  const auto declare = [&](const char* product, const GemmPlan& plan) {
    const bool fused = c[kRoute] == Route::fused;
    const auto model = !fused && call.device.has_wgmma() ? call.device.wgmma : call.device.mma;
    if (!model) return;
    rules.arithmetics[product] = {*model, reference::kBlock,
                                  c[kInvariant] || fused ? 1 : plan.slices};
  };

  const bool runs_forward = call.find("out") != nullptr;
  const bool runs_backward = call.find("g") != nullptr;
  kernels::LinearForwardArgs forward = linear_forward_args(call);
  kernels::LinearBackwardArgs backward;
  LinearPlan plan;
  Status status;
  if (runs_forward) {
    status = equip(call, forward, library.plan_linear_forward, plan);
    declare("out", plan.out);
  }
  if (runs_backward && status.ok()) {
    backward = linear_backward_args(call);
    backward.saved = forward.saved;
    if (runs_forward) backward.x.data = backward.w.data = nullptr;
    status = equip(call, backward, library.plan_linear_backward, plan);
    declare("grad_x", plan.grad_x);
    declare("grad_w", plan.grad_w);
  }
  if (!status.ok()) return Prepared::ending_with(LaunchStatus::of(status));

  const Launch launch = [=, &library, stream = call.stream] {
    const Status first = runs_forward ? library.linear_forward(forward, stream) : Status{};
    return LaunchStatus::of(runs_backward && first.ok() ? library.linear_backward(backward, stream)
                                                        : first);
  };
  return {{launch}, rules, {operands_path(plan.fused)}};
}

/// The tile is one that every GEMM has.
void steer_linear(Case& c, Random& random) {
  if (random.percent(30)) c = with_settings(c, "tile.m=128 tile.n=128");
}

}  // namespace

kernels::FusedGemmArgs fused_gemm_args(const Call& call) {
  const Case& c = call.spec;
  return {c[kM],
          c[kN],
          c[kK],
          bf16_operand(call, "a"),
          bf16_operand(call, "b"),
          output_of(call, "out"),
          bias_of(call),
          amax_of(call, "amax_a"),
          amax_of(call, "amax_b"),
          c[kAccumulation],
          tuning_of(c)};
}

kernels::LinearForwardArgs linear_forward_args(const Call& call) {
  const Case& c = call.spec;
  return {.m = c[kM],
          .n = c[kN],
          .k = c[kK],
          .x = bf16_operand(call, "x"),
          .w = bf16_operand(call, "w"),
          .out = output_of(call, "out"),
          .bias = bias_of(call),
          .amax_x = amax_of(call, "amax_x"),
          .amax_w = amax_of(call, "amax_w"),
          .batch_invariant = c[kInvariant],
          .tuning = tuning_of(c)};
}

kernels::LinearBackwardArgs linear_backward_args(const Call& call) {
  const Case& c = call.spec;
  return {.m = c[kM],
          .n = c[kN],
          .k = c[kK],
          .g = bf16_operand(call, "g"),
          .x = bf16_operand(call, "x"),
          .w = bf16_operand(call, "w"),
          .grad_x = output_of(call, "grad_x"),
          .grad_w = output_of(call, "grad_w"),
          .grad_bias = {call.data("grad_bias"), to_kernels(c[kGradType])},
          .amax_g = amax_of(call, "amax_g"),
          .batch_invariant = c[kInvariant],
          .tuning = tuning_of(c)};
}

Subject fused_gemm_subject(KernelSource kernels) {
  return {.name = "fused_gemm",
          .summary = "GEMM that quantizes BF16 operands in shared memory, for sm_89 and later",
          .operation = &fused_gemm_operation(),
          .keys = {tile_rows_key(kFusedTiles), tile_cols_key(kFusedTiles), max_blocks_key()},
          .hints = {{{"m", {8, 64, 128}}, {"n", {4, 8, 128}}, {"k", {8, 32, 128, 384}}}},
          .paths = mma_paths(kFusedTiles),
          .prepare = std::bind_front(prepare_fused, kernels),
          .has_model = [](const DeviceInfo& device) { return device.mma.has_value(); }};
}

Subject linear_subject(const Operation& operation, KernelSource kernels) {
  // Each of the three sizes is the K of some product.
  const std::vector<int64_t> edges{8, 16, 64, 128, 256};
  return {.name = operation.name,
          .summary = &operation == &linear_forward_operation()
                         ? "a linear layer's output, and amax of x and w"
                         : "a linear layer's gradients, and amax of g",
          .operation = &operation,
          .keys = {invariant_key(), workspace_offset_key(), tile_rows_key({}), tile_cols_key({}),
                   max_blocks_key()},
          .hints = {{{"m", edges}, {"n", edges}, {"k", {8, 16, 64, 128, 512}}}, steer_linear},
          .paths = {operands_path(true), operands_path(false)},
          .prepare = std::bind_front(prepare_linear, kernels),
          .has_model = [](const DeviceInfo& device) {
            return device.mma && (device.wgmma || !device.has_wgmma());
          }};
}

}  // namespace fp8check::harness
