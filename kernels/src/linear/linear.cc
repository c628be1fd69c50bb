// The public linear calls. Each lays out its steps once, and then plans them or launches them.
#include "fp8check/kernels/linear.h"

#include "gemm/fused/fused.h"
#include "linear/column_sums.h"
#include "linear/fp8_copies.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET {
namespace {

using namespace internal;

Bf16Operand transposed(Bf16Operand operand) {
  operand.layout = operand.layout == Layout::row ? Layout::col : Layout::row;
  return operand;
}

/// One product, as either route takes it.
struct Product {
  FusedGemmArgs fused;
  GemmOperand a;
  GemmOperand b;
  bool batch_invariant;

  [[nodiscard]] GemmArgs on_copies() const {
    return {.m = fused.m,
            .n = fused.n,
            .k = fused.k,
            .a = a,
            .b = b,
            .out = fused.out,
            .bias = fused.bias,
            .batch_invariant = batch_invariant,
            .tuning = fused.tuning};
  }
  Status plan(bool is_fused, GemmPlan& plan) const {
    return is_fused ? plan_fused_gemm(fused, plan) : plan_gemm(on_copies(), plan);
  }
  Status launch(bool is_fused, Stream stream) const {
    return is_fused ? fused_gemm(fused, stream) : gemm(on_copies(), stream);
  }
};

/// What both passes share.
struct Pass {
  template <class Args>
  explicit Pass(const Args& args)
      : x{args.x, args.m, args.k}, w{args.w, args.n, args.k}, workspace(args.workspace) {
    plan.fused = args.workspace.data == nullptr;
    Arena saved(args.saved);
    const Fp8Output saved_x = saved.take(args.k, args.m);
    const Fp8Output saved_w = saved.take(args.k, args.n);
    plan.saved_bytes = saved.bytes();
    if (args.saved.data == nullptr) return;
    x.transposed = saved_x;
    w.transposed = saved_w;
  }

  Fp8Copies x;
  Fp8Copies w;
  Arena workspace;
  LinearPlan plan;
};

template <class Args>
Status check_sizes(const Args& args) {
  FP8CHECK_TRY(check_size(args.m, "m"));
  FP8CHECK_TRY(check_size(args.n, "n"));
  FP8CHECK_TRY(check_size(args.k, "k"));
  const int64_t side = larger(args.m, args.n);
  FP8CHECK_TRY(require(args.k <= kMaxSize / larger<int64_t>(side, 1) &&
                           args.m <= kMaxSize / larger<int64_t>(args.n, 1),
                       "m", "with n and k makes a tensor of more than 2^56 elements"));
  return require(args.saved.data == nullptr || args.workspace.data != nullptr, "saved",
                 "needs a workspace beside it");
}

/// A copy has padded lines, and so may pass the limit that its source keeps. Quantize would refuse
/// it too, but perhaps after another copy had been written.
template <class Args>
Status check_copies(const Args& args, const LinearPlan& plan) {
  constexpr const char* kTooLarge = "would need more than 2^56 bytes";
  FP8CHECK_TRY(require(plan.fused || plan.workspace_bytes <= kMaxSize, "workspace", kTooLarge));
  return require(args.saved.data == nullptr || plan.saved_bytes <= kMaxSize, "saved", kTooLarge);
}

template <class Args>
Status check_buffers(const Args& args, const LinearPlan& plan) {
  FP8CHECK_TRY(require(plan.fused || args.workspace.bytes >= plan.workspace_bytes, "workspace",
                       "is smaller than the plan asks for; with none, the fused GEMM runs"));
  return require(args.saved.data == nullptr || args.saved.bytes >= plan.saved_bytes, "saved",
                 "is smaller than the plan asks for");
}

struct Forward : Pass {
  explicit Forward(const LinearForwardArgs& args) : Pass(args) {
    x.plain = workspace.take(args.m, args.k);
    w.plain = workspace.take(args.n, args.k);
    plan.workspace_bytes = workspace.bytes();
    out = {{args.m, args.n, args.k, args.x, args.w, args.out, args.bias, args.amax_x, args.amax_w,
            Accumulation::promoted, args.tuning},
           x.operand(x.plain),
           w.operand(w.plain),
           args.batch_invariant};
  }

  Product out;
};

struct Backward : Pass {
  explicit Backward(const LinearBackwardArgs& args) : Pass(args), g{args.g, args.m, args.n} {
    const bool has_saved = args.saved.data != nullptr;
    if (args.grad_x.data != nullptr) {
      g.plain = workspace.take(args.m, args.n);
      if (!has_saved) w.transposed = workspace.take(args.k, args.n);
    }
    if (args.grad_w.data != nullptr) {
      g.transposed = workspace.take(args.n, args.m);
      if (!has_saved) x.transposed = workspace.take(args.k, args.m);
    }
    plan.workspace_bytes = workspace.bytes();

    // On the fused route, the first product that runs measures g.
    grad_x = {{args.m,
               args.k,
               args.n,
               args.g,
               transposed(args.w),
               args.grad_x,
               {},
               args.amax_g,
               {},
               Accumulation::promoted,
               args.tuning},
              g.operand(g.plain),
              w.operand(w.transposed),
              args.batch_invariant};
    grad_w = {{args.n,
               args.k,
               args.m,
               transposed(args.g),
               transposed(args.x),
               args.grad_w,
               {},
               args.grad_x.data == nullptr ? args.amax_g : AmaxOutput{},
               {},
               Accumulation::promoted,
               args.tuning},
              g.operand(g.transposed),
              x.operand(x.transposed),
              args.batch_invariant};
  }

  Fp8Copies g;
  Product grad_x;
  Product grad_w;
};

Status check_gradient(const GemmOutput& gradient, int64_t rows, int64_t cols, const char* name) {
  FP8CHECK_TRY(require(!is_fp8(gradient.type) && gradient.scale == nullptr, name,
                       "must be BF16, F16 or F32, and have no scale"));
  return Strided(gradient.data, gradient.type, rows, cols, gradient.ld).check(name);
}

}  // namespace

Status plan_linear_forward(const LinearForwardArgs& args, LinearPlan& plan) {
  FP8CHECK_TRY(check_sizes(args));
  FP8CHECK_TRY(check_bf16_operand(args.x, args.m, args.k, "x", "x.scale"));
  FP8CHECK_TRY(check_bf16_operand(args.w, args.n, args.k, "w", "w.scale"));
  FP8CHECK_TRY(check_optional_floats(args.amax_x.data, "amax_x"));
  FP8CHECK_TRY(check_optional_floats(args.amax_w.data, "amax_w"));
  const Forward pass(args);
  plan = pass.plan;
  FP8CHECK_TRY(check_copies(args, plan));
  return pass.out.plan(plan.fused, plan.out);
}

Status linear_forward(const LinearForwardArgs& args, Stream stream) {
  LinearPlan plan;
  FP8CHECK_TRY(plan_linear_forward(args, plan));
  FP8CHECK_TRY(check_buffers(args, plan));
  const Forward pass(args);
  if (!plan.fused) {
    FP8CHECK_TRY(pass.w.make(args.amax_w, args.tuning.max_blocks, stream));
    FP8CHECK_TRY(pass.x.make(args.amax_x, args.tuning.max_blocks, stream));
  }
  return pass.out.launch(plan.fused, stream);
}

Status plan_linear_backward(const LinearBackwardArgs& args, LinearPlan& plan) {
  DeviceInfo device;
  FP8CHECK_TRY(check_sizes(args));
  FP8CHECK_TRY(check_bf16_operand(args.g, args.m, args.n, "g", "g.scale"));
  FP8CHECK_TRY(check_optional_floats(args.amax_g.data, "amax_g"));
  if (args.grad_bias.data != nullptr) {
    FP8CHECK_TRY(
        check_gradient({args.grad_bias.data, args.grad_bias.type}, 1, args.n, "grad_bias"));
  }
  // Of a saved operand only the scale and the format are read, as of an empty one.
  const int64_t k_read = args.saved.data != nullptr ? 0 : args.k;
  if (args.grad_x.data != nullptr) {
    FP8CHECK_TRY(check_bf16_operand(args.w, args.n, k_read, "w", "w.scale"));
    FP8CHECK_TRY(check_gradient(args.grad_x, args.m, args.k, "grad_x"));
  }
  if (args.grad_w.data != nullptr) {
    FP8CHECK_TRY(check_bf16_operand(args.x, args.m, k_read, "x", "x.scale"));
    FP8CHECK_TRY(check_gradient(args.grad_w, args.n, args.k, "grad_w"));
  }
  FP8CHECK_TRY(query_fp8_device(device));

  const Backward pass(args);
  plan = pass.plan;
  FP8CHECK_TRY(check_copies(args, plan));
  if (args.grad_x.data != nullptr) FP8CHECK_TRY(pass.grad_x.plan(plan.fused, plan.grad_x));
  if (args.grad_w.data != nullptr) FP8CHECK_TRY(pass.grad_w.plan(plan.fused, plan.grad_w));
  return {};
}

Status linear_backward(const LinearBackwardArgs& args, Stream stream) {
  LinearPlan plan;
  FP8CHECK_TRY(plan_linear_backward(args, plan));
  FP8CHECK_TRY(check_buffers(args, plan));
  const Backward pass(args);
  const int max_blocks = args.tuning.max_blocks;

  if (!plan.fused && args.saved.data == nullptr) {
    FP8CHECK_TRY(pass.x.make({}, max_blocks, stream));
    FP8CHECK_TRY(pass.w.make({}, max_blocks, stream));
  }
  if (args.grad_bias.data != nullptr) {
    FP8CHECK_TRY(launch_column_sums(args.g, args.m, args.n, args.grad_bias, max_blocks, stream));
  }
  // With no product there are no copies either, and this takes the amax alone.
  if (!plan.fused || (args.grad_x.data == nullptr && args.grad_w.data == nullptr)) {
    FP8CHECK_TRY(pass.g.make(args.amax_g, max_blocks, stream));
  }
  if (args.grad_x.data != nullptr) FP8CHECK_TRY(pass.grad_x.launch(plan.fused, stream));
  if (args.grad_w.data != nullptr) FP8CHECK_TRY(pass.grad_w.launch(plan.fused, stream));
  return {};
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET
