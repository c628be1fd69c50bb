#include "ops/quantize/subjects.h"

namespace fp8check::harness {
namespace {

constexpr const char* kBenchmarkShape = "rows=16384 cols=16384 ";

}  // namespace

Module amax_module() {
  return {.operation = &amax_operation(),
          .subjects = [](KernelSource kernels) { return std::vector{amax_subject(kernels)}; },
          .benchmarks = {{"quantize", kBenchmarkShape}},
          .make_peer = copy_peer,
          .conventional_shapes = {"rows=128 cols=128", "rows=16 cols=4096", "rows=256 cols=512"}};
}

Module quantize_module() {
  std::vector<Benchmark> benchmarks;
  for (const std::string settings :
       {"", "scale=delayed amax=none", "x.offset=1 out.offset=1", "scaling=row amax=none",
        "scaling=block amax=none", "scaling=block block=128x128 amax=none"}) {
    benchmarks.push_back({"quantize", kBenchmarkShape + settings});
  }
  for (const std::string settings : {"", " scale.packing=swizzled rule=ceil"}) {
    benchmarks.push_back(
        {"quantize",
         kBenchmarkShape + ("scaling=block block=1x32 scale.dtype=e8m0 amax=none" + settings)});
  }
  benchmarks.push_back({"transpose", kBenchmarkShape + std::string("transpose=also")});
  return {.operation = &quantize_operation(),
          .subjects =
              [](KernelSource kernels) {
                return std::vector{quantize_subject(kernels), mx_subject(kernels)};
              },
          .benchmarks = benchmarks,
          .make_peer = copy_peer,
          .conventional_shapes = amax_module().conventional_shapes,
          .conventional_options = {"", "scaling=row", "scaling=block", "scale=delayed",
                                   "transpose=also"}};
}

}  // namespace fp8check::harness
