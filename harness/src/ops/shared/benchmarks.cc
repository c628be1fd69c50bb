#include "ops/shared/benchmarks.h"

#include <fmt/core.h>

namespace fp8check::harness {
namespace {

constexpr std::array kStandardShapes{
    "m=8192 n=8192 k=8192",  "m=4096 n=4096 k=4096", "m=4096 n=7168 k=2048",
    "m=4096 n=14336 k=4096", "m=2048 n=1536 k=6912", "m=1024 n=1024 k=1024",
    "m=128 n=7168 k=16384",  "m=64 n=4096 k=7168",   "m=16 n=4096 k=4096"};
constexpr const char* kRaggedShape = "m=4095 n=4097 k=4099";
constexpr const char* kCube = "m=4096 n=4096 k=4096";
constexpr const char* kQuantizeShape = "rows=16384 cols=16384";

int64_t nearest_multiple_of_16(int64_t size) { return std::max<int64_t>((size + 8) / 16 * 16, 16); }

}  // namespace

Race race_for(std::string suite, Case ours) {
  if (ours.operation != Operation::gemm && ours.operation != Operation::fused_gemm) {
    return {std::move(suite), std::move(ours), {}};
  }
  Case peer;
  peer.m = ours.m % 4 == 0 || ours.m < 16 ? ours.m : nearest_multiple_of_16(ours.m);
  peer.n = nearest_multiple_of_16(ours.n);
  peer.k = nearest_multiple_of_16(ours.k);
  peer.a.type = ours.a.type;
  peer.b.type = ours.b.type;
  peer.out.type = ours.out.type;
  peer.scaling = ours.scaling;
  peer.accumulation = ours.accumulation;
  peer.bias = ours.bias;
  peer.values = ours.values;
  return {std::move(suite), std::move(ours), peer};
}

std::vector<Race> standard_races() {
  std::vector<Race> races;
  const auto add = [&](const char* suite, const char* operation, const char* shape,
                       const char* keys) {
    races.push_back(race_for(suite, parse_case(fmt::format("{} {} {}", operation, shape, keys))));
  };
  for (const char* shape : kStandardShapes) add("gemm_tensor", "gemm", shape, "");
  for (const char* shape : kStandardShapes) add("gemm_fast", "gemm", shape, "accumulation=fast");
  for (const char* shape : kStandardShapes) add("gemm_row", "gemm", shape, "scaling=row");
  for (const char* shape : kStandardShapes) add("gemm_block", "gemm", shape, "scaling=block");

  const std::array awkward{"a.layout=col", "b.layout=col", "a.layout=col b.layout=col",
                           "a.offset=1 b.offset=1 out.offset=1"};
  for (const char* keys : awkward) add("gemm_awkward", "gemm", kCube, keys);
  add("gemm_awkward", "gemm", kRaggedShape, "");

  for (const char* shape : kStandardShapes)
    add("gemm_portable", "gemm", shape, "kernel=gemm_portable");
  add("gemm_portable", "gemm", kRaggedShape, "kernel=gemm_portable");
  add("gemm_portable", "gemm", kCube, "a.layout=col b.layout=col kernel=gemm_portable");

  for (const char* keys :
       {"", "scale=delayed amax=none", "x.offset=1 out.offset=1", "scaling=row amax=none",
        "scaling=block amax=none", "scaling=block block=128x128 amax=none"}) {
    add("quantize", "quantize", kQuantizeShape, keys);
  }
  add("quantize", "amax", kQuantizeShape, "");
  add("transpose", "quantize", kQuantizeShape, "transpose=also");

  for (const char* shape : kStandardShapes) add("fused_gemm", "fused_gemm", shape, "");
  add("fused_gemm", "fused_gemm", kRaggedShape, "");
  // The route `saved` runs both passes. Without a bias, the peer has only its three GEMMs to do.
  for (const char* shape : {kStandardShapes[3], kStandardShapes[0]}) {
    add("linear", "linear_backward", shape, "route=saved grad_bias=no");
  }
  return races;
}

}  // namespace fp8check::harness
