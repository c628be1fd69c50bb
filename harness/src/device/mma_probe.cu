#include "common/format_pair.h"
#include "device/probe_kernels.h"
#include "target/ptx.cuh"
#include "target/runtime.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET {
namespace internal {
namespace {

template <Type kA, Type kB>
__global__ void one_mma(const ProbeArgs p) {
  const int g = static_cast<int>(threadIdx.x / 4);
  const int t = static_cast<int>(threadIdx.x % 4);
  const int64_t item = blockIdx.x;
  const auto sum_at = [&](int i) { return (item * 16 + g + i / 2 * 8) * 8 + 2 * t + i % 2; };
  Vec16 a;
  Vec8 b;
  Float4 c;
  for (int i = 0; i < 4; ++i) {
    a[i] = ptx::load<uint32_t>(p.a + (item * 16 + g + i % 2 * 8) * 32 + i / 2 * 16 + 4 * t);
    b[i / 2] = ptx::load<uint32_t>(p.b + (item * 8 + g) * 32 + i / 2 * 16 + 4 * t);
    c[i] = ptx::load<float>(p.c + sum_at(i));
  }
  ptx::mma<kA, kB>(c, a, b);
  for (int i = 0; i < 4; ++i) ptx::store(p.out + sum_at(i), c[i]);
}

}  // namespace
}  // namespace internal

Status probe_mma(const ProbeArgs& args, Stream stream) {
  using namespace internal;
  const auto kernel = for_formats(
      args.a_type, args.b_type, []<Type kA, Type kB>(Formats<kA, kB>) { return one_mma<kA, kB>; });
  return launch(kernel, {args.batch, kWarpSize}, stream, args);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET
