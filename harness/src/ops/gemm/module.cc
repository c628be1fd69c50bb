#include "ops/gemm/subjects.h"
#include "ops/shared/shapes.h"

namespace fp8check::harness {
namespace {

constexpr std::array kServedWeights{
    "n=6144 k=4096",   // Llama 3 8B: Q, K and V
    "n=4096 k=14336",  // The same: down
    "n=3584 k=3584",   // Qwen2.5 7B: attention's output
    "n=7168 k=2048",   // DeepSeek-V3: the shared expert's down
    "n=24576 k=1536",  // The same: Q up
    "n=16384 k=3072",  // Phi-3 mini: gate and up
};

std::vector<Benchmark> gemm_benchmarks() {
  constexpr const char* kCube = "m=4096 n=4096 k=4096";
  std::vector<Benchmark> all;
  const auto add = [&](const char* suite, const std::string& shape, const char* settings) {
    all.push_back({suite, shape + " " + settings});
  };
  for (const char* shape : kStandardShapes) add("gemm_tensor", shape, "");
  for (const char* shape : kStandardShapes) add("gemm_fast", shape, "accumulation=fast");
  for (const char* shape : kStandardShapes) add("gemm_row", shape, "scaling=row");
  for (const char* shape : kStandardShapes) add("gemm_block", shape, "scaling=block");

  for (const char* settings :
       {"scaling=row scale_b.per=tensor", "scaling=block scale_a.per=128x128 scale_b.per=1x128",
        "scaling=block scale_a.per=128x128", "scaling=block scale_b.per=1x128",
        "scaling=block scale_b.per=1x128 scale_a.layout=col scale_b.layout=col",
        "scaling=block scale_a.dtype=e8m0 scale_a.packing=packed scale_b.dtype=e8m0"}) {
    add("gemm_scales", kCube, settings);
  }
  add("gemm_scales", kCube,
      "scaling=block scale_b.per=1x128 scale_a.layout=col scale_b.layout=col out.type=f32 "
      "accumulate=yes");

  for (const char* settings : {"a.layout=col", "b.layout=col", "a.layout=col b.layout=col",
                               "a.offset=1 b.offset=1 out.offset=1"}) {
    add("gemm_awkward", kCube, settings);
  }
  add("gemm_awkward", kRaggedShape, "");

  for (const char* shape : kStandardShapes) add("gemm_portable", shape, "kernel=gemm_portable");
  add("gemm_portable", kRaggedShape, "kernel=gemm_portable");
  add("gemm_portable", kCube, "a.layout=col b.layout=col kernel=gemm_portable");

  for (const char* weights : kServedWeights) {
    for (const int m : {1, 16, 48, 96, 256, 640, 1536, 4096}) {
      all.push_back({"serving", "m=" + std::to_string(m) + " " + weights, true});
    }
  }
  return all;
}

}  // namespace

Module gemm_module() {
  return {.operation = &gemm_operation(),
          .subjects =
              [](KernelSource kernels) {
                std::set<std::string> lacking = operand_scale_key_names();
                lacking.insert({"scale_a.pad", "scale_b.pad", "accumulate"});
                return std::vector{portable_gemm_subject(kernels), hopper_gemm_subject(kernels),
                                   without_keys(lacking, cublaslt_subject())};
              },
          .benchmarks = gemm_benchmarks(),
          .make_peer = [](Trial& ours) { return cublaslt_peer(ours, ours.spec()); },
          .conventional_shapes = {kConventionalShapes.begin(), kConventionalShapes.end()},
          .conventional_options = {"", "scaling=row", "scaling=block", "bias=bf16"},
          .weights = "b"};
}

}  // namespace fp8check::harness
