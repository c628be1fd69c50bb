// The public GEMM calls, plain and grouped: checks, the choice of kernel, and the launch.
#include "common/arguments.h"
#include "gemm/hopper/hopper.h"
#include "gemm/portable/portable.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET {
namespace {

using namespace internal;

/// The list of the rows of tiles comes first in the workspace. It has its length in one more entry,
/// and another's room to be aligned in.
size_t list_bytes(const GemmParams& p, const GemmPlan& plan) {
  if (!p.groups.are_ragged()) return 0;
  return (p.groups.most_down(p.a.rows, shape_of(plan).height()) + 2) * sizeof(TileRow<int>);
}

Status prepare(const GroupedGemmArgs& grouped, GemmParams& p, GemmPlan& plan) {
  const GemmArgs& args = grouped.gemm;
  DeviceInfo device;
  FP8CHECK_TRY(read_gemm_arguments(grouped, false, p));
  FP8CHECK_TRY(query_fp8_device(device));
  plan = {};
  plan.kernel = args.kernel;
  plan.promotion = !p.promote ? 0 : p.scale_depth != 0 ? p.scale_depth : kBlock;
  if (args.kernel == GemmKernel::automatic) {
    // Changing kernels changes the bits, which batch invariance forbids at any size.
    const bool hopper = device.architecture == 90 && hopper_takes_scales(p) &&
                        (hopper_can_address(p) || args.batch_invariant);
    plan.kernel = hopper ? GemmKernel::hopper : GemmKernel::portable;
  }
  FP8CHECK_TRY(plan.kernel == GemmKernel::hopper ? plan_hopper(args, p, device, plan)
                                                 : plan_portable(args, p, device, plan));
  plan.workspace_bytes += list_bytes(p, plan);
  return {};
}

Status plan_and_launch(const GroupedGemmArgs& grouped, Stream stream) {
  const GemmArgs& args = grouped.gemm;
  GemmParams params;
  GemmPlan plan;
  FP8CHECK_TRY(prepare(grouped, params, plan));
  FP8CHECK_TRY(require(args.workspace_bytes >= plan.workspace_bytes, "workspace_bytes",
                       "is less than the plan asks for"));
  FP8CHECK_TRY(
      require(args.workspace != nullptr || plan.workspace_bytes == 0, "workspace", "is null"));
  if (args.m == 0 || args.n == 0 || grouped.groups == 0) return {};

  auto* const workspace = static_cast<uint8_t*>(args.workspace);
  if (Groups& groups = params.groups; groups.are_ragged()) {
    auto* const entries = reinterpret_cast<TileRow<int>*>(aligned_up(workspace, 16));
    groups.listed = &entries->first;
    groups.list = entries + 1;
    FP8CHECK_TRY(launch_list_tile_rows(groups, args.m, shape_of(plan).height(), stream));
  }
  return plan.kernel == GemmKernel::hopper
             ? launch_hopper(params, plan, workspace + list_bytes(params, plan), stream)
             : launch_portable(params, plan, stream);
}

/// K is never split, so that a group's bits do not depend on the others.
Status read_grouped(GroupedGemmArgs& args) {
  args.gemm.batch_invariant = true;
  return require(args.gemm.bias.data == nullptr && !args.gemm.accumulate, "gemm",
                 "has a bias or `accumulate`, which groups do not take");
}

}  // namespace

Status plan_gemm(const GemmArgs& args, GemmPlan& plan) {
  GemmParams params;
  return prepare(as_one_group(args), params, plan);
}

Status gemm(const GemmArgs& args, Stream stream) {
  return plan_and_launch(as_one_group(args), stream);
}

Status plan_grouped_gemm(const GroupedGemmArgs& args, GemmPlan& plan) {
  GroupedGemmArgs unsplit = args;
  GemmParams params;
  FP8CHECK_TRY(read_grouped(unsplit));
  return prepare(unsplit, params, plan);
}

Status grouped_gemm(const GroupedGemmArgs& args, Stream stream) {
  GroupedGemmArgs unsplit = args;
  FP8CHECK_TRY(read_grouped(unsplit));
  return plan_and_launch(unsplit, stream);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET
