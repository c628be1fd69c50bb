#include "ops/gemm/grouped_subjects.h"

#include <fmt/core.h>

#include "ops/gemm/subjects.h"

namespace fp8check::harness {
namespace {

using kernels::GemmKernel;
using kernels::Grouping;

int64_t stride_of(const Call& call, std::string_view name) {
  return call.placement(name).gap != 0 ? call.find(name)->item_stride : 0;
}

Prepared prepare_groups(KernelSource kernels, GemmKernel kernel, const Call& call) {
  const kernels::KernelLibrary& library = kernels(call.device.is_gpu);
  kernels::GroupedGemmArgs args = grouped_gemm_args(call);
  args.gemm.kernel = kernel;
  kernels::GemmPlan plan = used_plan();
  if (const kernels::Status status = library.plan_grouped_gemm(args, plan); !status.ok()) {
    return Prepared::ending_with(LaunchStatus::of(status));
  }
  // The kernel owes one slice without being asked.
  kernels::GemmArgs unsplit = args.gemm;
  unsplit.batch_invariant = true;
  Prepared prepared = prepare_as_planned(call, plan, unsplit);
  args.gemm.workspace = unsplit.workspace;
  args.gemm.workspace_bytes = unsplit.workspace_bytes;
  prepared.launches.push_back(prepare_call(library.grouped_gemm, call, args).launches.front());
  return prepared;
}

}  // namespace

kernels::GroupedGemmArgs grouped_gemm_args(const Call& call) {
  const Argument* const counts = call.find("counts");
  const Argument* const offsets = call.find("offsets");
  const auto is_shared = [&](std::string_view scales) {
    return call.find(scales) != nullptr && call.find(scales)->spec.shape.size() < 3;
  };
  kernels::GroupedGemmArgs args{
      .gemm = gemm_args(call),
      .grouping = counts != nullptr    ? Grouping::masked
                  : offsets != nullptr ? Grouping::offsets
                                       : Grouping::batched,
      .groups = call.find("b")->spec.items(),
      .rows = call.data<int32_t>(counts != nullptr ? "counts" : "offsets"),
      .a_stride = stride_of(call, "a"),
      .b_stride = stride_of(call, "b"),
      .out_stride = stride_of(call, "out"),
      .shared_scales = offsets == nullptr && (is_shared("scale_a") || is_shared("scale_b"))};
  if (counts != nullptr && call.spec[kSeed] % 2 == 0) {
    args.expected_rows = call.inputs.at("counts").bits(0, 0);
  }
  return args;
}

std::vector<Subject> grouped_subjects(const Operation& operation, const std::string& prefix,
                                      const std::string& rows, KernelSource kernels) {
  std::vector<Subject> subjects;
  for (const GemmKernel kernel : {GemmKernel::portable, GemmKernel::hopper}) {
    const bool hopper = kernel == GemmKernel::hopper;
    Subject& subject = subjects.emplace_back(gemm_kernel_subject(kernel, rows));
    subject.name = prefix + (hopper ? "_hopper" : "_portable");
    subject.summary = fmt::format("{} GEMM {}", prefix, subject.summary);
    subject.operation = &operation;
    subject.keys = {workspace_offset_key(), tile_rows_key(tiles_of(kernel)),
                    tile_cols_key(tiles_of(kernel)),
                    multicast_key([hopper](const Case& c) { return hopper && c[kTileCols] != 0; }),
                    max_blocks_key()};
    subject.prepare = std::bind_front(prepare_groups, kernels, kernel);
    subject.variants = [kernel](const Case& c, const DeviceInfo& /*device*/) {
      return tilings_of(kernel, c, [](const Tile& /*tile*/) { return true; });
    };
  }
  return subjects;
}

Peer dense_peer(Trial& ours, const std::string& rows) {
  const Case& c = ours.spec();
  Case like(gemm_operation());
  for (const char* key :
       {"k", "a.type", "b.type", "out.type", "scaling", "accumulation", "values"}) {
    like.set(key, c.value(key));
  }
  like.set(kM, c.number(rows));
  like.set(kN, ours.inputs().at("b").rows());
  Peer peer = cublaslt_peer(ours, like);
  peer.name += ", dense";
  return peer;
}

}  // namespace fp8check::harness
