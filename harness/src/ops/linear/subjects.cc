// Our fused GEMM, and both passes of our linear layer.
#include <fmt/core.h>

#include "model/subject.h"
#include "ops/linear/linear.h"

namespace fp8check::harness {
namespace {

using kernels::GemmPlan;
using kernels::LinearPlan;
using kernels::Status;

/// As for a GEMM, what the case promises comes from the case and not the plan.
void declare(LinearTrial& trial, const std::string& product, const GemmPlan& plan) {
  const Case& c = trial.spec();
  const DeviceInfo& device = trial.device().info();
  const bool fused = c.operation == Operation::fused_gemm || c.route == Route::fused;
  if (const auto model = !fused && device.has_wgmma() ? device.wgmma : device.mma) {
    trial.declare(product, {*model, c.accumulation == Accumulation::fast ? 0 : reference::kBlock,
                            c.invariant || fused ? 1 : plan.slices});
  }
}

std::string load_path(char name, Layout layout, bool direct) {
  return fmt::format("{} load: {}{}", name, direct ? "cp.async" : "registers",
                     layout == Layout::col ? "+trans" : "");
}

Prepared prepare_fused(Trial& any_trial) {
  auto& trial = static_cast<LinearTrial&>(any_trial);
  Device& device = trial.device();
  const kernels::FusedGemmArgs args = trial.fused_args();
  GemmPlan plan;
  if (const Status status = device.kernels().plan_fused_gemm(args, plan); !status.ok()) {
    return Prepared::refusal(status);
  }
  declare(trial, "out", plan);
  return {{[&device, args] { return device.kernels().fused_gemm(args, device.stream()); }},
          {},
          {fmt::format("tile: {}x{}", plan.path.tile_m, plan.path.tile_n),
           load_path('a', args.a.layout, plan.path.a_direct),
           load_path('b', args.b.layout, plan.path.b_direct),
           plan.path.blocks_loop ? "tiles a block: several" : "tiles a block: one"}};
}

/// Gives `args` the buffers of the case's route, and plans the call with them.
template <class Args, class Plan>
Status equip(LinearTrial& trial, Args& args, Plan plan_call, LinearPlan& plan) {
  const Case& c = trial.spec();
  const auto allocate = [&](size_t bytes) {
    return kernels::Buffer{trial.add_workspace(bytes, c.workspace_offset), bytes};
  };
  // A plan reads no buffer, so any address stands for one that does not exist yet.
  if (c.route != Route::fused) args.workspace.data = &plan;
  const Status status = plan_call(args, plan);
  if (!status.ok() || c.route == Route::fused) return status;
  args.workspace = allocate(plan.workspace_bytes);
  if (c.route == Route::saved && args.saved.data == nullptr)
    args.saved = allocate(plan.saved_bytes);
  return plan_call(args, plan);
}

Prepared prepare_linear(Trial& any_trial) {
  auto& trial = static_cast<LinearTrial&>(any_trial);
  Device& device = trial.device();
  kernels::LinearForwardArgs forward = trial.forward_args();
  kernels::LinearBackwardArgs backward = trial.backward_args();
  const bool runs_forward = forward.out.data != nullptr;
  const bool runs_backward = trial.spec().operation == Operation::linear_backward;

  LinearPlan plan;
  Status status;
  if (runs_forward) {
    status = equip(trial, forward, device.kernels().plan_linear_forward, plan);
    declare(trial, "out", plan.out);
  }
  if (runs_backward && status.ok()) {
    backward.saved = forward.saved;
    if (runs_forward) backward.x.data = backward.w.data = nullptr;
    status = equip(trial, backward, device.kernels().plan_linear_backward, plan);
    declare(trial, "grad_x", plan.grad_x);
    declare(trial, "grad_w", plan.grad_w);
  }
  if (!status.ok()) return Prepared::refusal(status);

  const Launch launch = [=, &device] {
    const KernelLibrary& library = device.kernels();
    const Status first = runs_forward ? library.linear_forward(forward, device.stream()) : Status{};
    return runs_backward && first.ok() ? library.linear_backward(backward, device.stream()) : first;
  };
  return {
      {launch}, {}, {plan.fused ? "operands: quantized in the GEMM" : "operands: quantized first"}};
}

bool has_models(const DeviceInfo& device) {
  return device.mma && (device.wgmma || !device.has_wgmma());
}

Subject linear_subject(Operation operation, std::string summary) {
  // Each of the three sizes is the K of some product. The tile is one that every GEMM has.
  const std::vector<int64_t> edges{8, 16, 64, 128, 256};
  return {.name = std::string(name_of(operation)),
          .summary = std::move(summary),
          .domain = {.operation = operation,
                     .row_edges = edges,
                     .col_edges = edges,
                     .k_edges = {8, 16, 64, 128, 512},
                     .steer =
                         [](Case& c, Random& random) {
                           if (random.percent(30)) c.tile_m = c.tile_n = 128;
                         }},
          .paths = {"operands: quantized in the GEMM", "operands: quantized first"},
          .prepare = prepare_linear,
          .has_model = has_models};
}

}  // namespace

Subject fused_gemm_subject() {
  std::vector<std::string> paths{"tile: 64x128", "tile: 128x128"};
  for (const char name : {'a', 'b'}) {
    for (const bool direct : {true, false}) {
      for (const Layout layout : {Layout::row, Layout::col}) {
        paths.push_back(load_path(name, layout, direct));
      }
    }
  }
  paths.insert(paths.end(), {"tiles a block: one", "tiles a block: several"});
  return {.name = "fused_gemm",
          .summary = "GEMM that quantizes BF16 operands in shared memory, for sm_89 and later",
          .domain = {.operation = Operation::fused_gemm,
                     .row_edges = {8, 64, 128},
                     .col_edges = {4, 8, 128},
                     .k_edges = {8, 32, 128, 384},
                     .tiles = {{64, 128}, {128, 128}}},
          .paths = paths,
          .prepare = prepare_fused,
          .has_model = [](const DeviceInfo& device) { return device.mma.has_value(); }};
}

Subject linear_forward_subject() {
  return linear_subject(Operation::linear_forward, "a linear layer's output, and amax of x and w");
}

Subject linear_backward_subject() {
  return linear_subject(Operation::linear_backward, "a linear layer's gradients, and amax of g");
}

}  // namespace fp8check::harness
