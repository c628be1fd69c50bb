// The public GEMM calls: checks, the choice of kernel, and the launch.
#include "fp8check/kernels/gemm.h"

#include "common/arguments.h"
#include "gemm/hopper/hopper.h"
#include "gemm/portable/portable.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET {
namespace {

using namespace internal;

Status prepare(const GemmArgs& args, GemmParams& p, GemmPlan& plan) {
  DeviceInfo device;
  FP8CHECK_TRY(read_gemm_arguments(args, false, p));
  FP8CHECK_TRY(query_fp8_device(device));
  plan = {};
  plan.kernel = args.kernel;
  plan.promotion = p.promote ? kBlock : 0;
  if (args.kernel == GemmKernel::automatic) {
    // Changing kernels changes the bits, which batch invariance forbids at any size.
    const bool hopper =
        device.architecture == 90 && (hopper_can_address(p) || args.batch_invariant);
    plan.kernel = hopper ? GemmKernel::hopper : GemmKernel::portable;
  }
  return plan.kernel == GemmKernel::hopper ? plan_hopper(args, p, device, plan)
                                           : plan_portable(args, p, device, plan);
}

}  // namespace

Status plan_gemm(const GemmArgs& args, GemmPlan& plan) {
  GemmParams params;
  return prepare(args, params, plan);
}

Status gemm(const GemmArgs& args, Stream stream) {
  GemmParams params;
  GemmPlan plan;
  FP8CHECK_TRY(prepare(args, params, plan));
  FP8CHECK_TRY(require(args.workspace_bytes >= plan.workspace_bytes, "workspace_bytes",
                       "is less than plan_gemm asks for; the portable kernel needs none"));
  FP8CHECK_TRY(
      require(args.workspace != nullptr || plan.workspace_bytes == 0, "workspace", "is null"));
  if (args.m == 0 || args.n == 0) return {};
  return plan.kernel == GemmKernel::hopper ? launch_hopper(params, plan, args.workspace, stream)
                                           : launch_portable(params, plan, stream);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET
