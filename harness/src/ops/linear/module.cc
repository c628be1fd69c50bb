#include "ops/gemm/subjects.h"
#include "ops/linear/subjects.h"
#include "ops/shared/shapes.h"

namespace fp8check::harness {
namespace {

/// cuBLASLt's GEMM, on operands that are FP8 already.
Peer fused_gemm_peer(Trial& ours) {
  const Case& c = ours.spec();
  Case like(gemm_operation());
  for (const auto& [key, value] : c.settings()) {
    if (like.find(key->name) != nullptr) like.set(key->name, value);
  }
  like.set(kAType, fp8_of(c, "a"));
  like.set(kBType, fp8_of(c, "b"));
  return cublaslt_peer(ours, like);
}

Module linear_module(const Operation& operation) {
  return {.operation = &operation,
          .subjects =
              [&operation](KernelSource kernels) {
                return std::vector{linear_subject(operation, kernels)};
              },
          .make_peer = bf16_peer,
          .conventional_shapes = {kConventionalShapes.begin(), kConventionalShapes.end()}};
}

}  // namespace

Module fused_gemm_module() {
  Module module{
      .operation = &fused_gemm_operation(),
      .subjects = [](KernelSource kernels) { return std::vector{fused_gemm_subject(kernels)}; },
      .make_peer = fused_gemm_peer,
      .conventional_shapes = {kConventionalShapes.begin(), kConventionalShapes.end()},
      .conventional_options = {"", "bias=bf16"}};
  for (const char* shape : kStandardShapes) module.benchmarks.push_back({"fused_gemm", shape});
  module.benchmarks.push_back({"fused_gemm", kRaggedShape});
  return module;
}

Module linear_forward_module() {
  Module module = linear_module(linear_forward_operation());
  module.conventional_options = {"", "bias=bf16"};
  return module;
}

Module linear_backward_module() {
  Module module = linear_module(linear_backward_operation());
  // The route `saved` runs both passes. Without a bias, the peer has only its three GEMMs to do.
  for (const std::string shape : {kStandardShapes[3], kStandardShapes[0]}) {
    module.benchmarks.push_back({"linear", shape + " route=saved grad_bias=no"});
  }
  return module;
}

}  // namespace fp8check::harness
