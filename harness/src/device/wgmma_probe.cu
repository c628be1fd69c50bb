#include "common/format_pair.h"
#include "device/probe_kernels.h"
#include "gemm/hopper/wgmma_tile.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET {
namespace internal {
namespace {

constexpr int kM = kWgmmaShape.m;
constexpr int kN = kWgmmaShape.n;

template <Type kA, Type kB>
__global__ void one_wgmma(const ProbeArgs p) {
  const int thread = static_cast<int>(threadIdx.x);
  const int64_t item = blockIdx.x;
  const Shared a = ptx::shared_base();
  const Shared b = a + kM * kBlock;
  const int place = swizzled(thread / 2, thread % 2);
  ptx::store_shared(a + place, ptx::load<Vec16>(p.a + item * kM * 32 + 16 * thread));
  if (thread < 2 * kN)
    ptx::store_shared(b + place, ptx::load<Vec16>(p.b + item * kN * 32 + 16 * thread));
  ptx::fence_async_proxy();
  __syncthreads();

  const auto sum_at = [&](int i) {
    const int row = thread / kWarpSize * 16 + thread % kWarpSize / 4 + i / 2 % 2 * 8;
    return (item * kM + row) * kN + i / 4 * 8 + thread % 4 * 2 + i % 2;
  };
  std::array<float, kN / 2> sums;
#pragma unroll
  for (int i = 0; i < kN / 2; ++i) sums[i] = ptx::load<float>(p.c + sum_at(i));
  ptx::pin(sums);
  ptx::wgmma_fence();
  ptx::wgmma<kA, kB>(sums, descriptor_of(handle_of(a)), descriptor_of(handle_of(b)), true);
  ptx::wgmma_commit();
  ptx::wgmma_wait<0>();
  ptx::pin(sums);
#pragma unroll
  for (int i = 0; i < kN / 2; ++i) ptx::store(p.out + sum_at(i), sums[i]);
}

}  // namespace
}  // namespace internal

Status probe_wgmma(const ProbeArgs& args, Stream stream) {
  using namespace internal;
  const auto kernel = for_formats(args.a_type, args.b_type, []<Type kA, Type kB>(Formats<kA, kB>) {
    return one_wgmma<kA, kB>;
  });
  return launch(kernel, {args.batch, kWarpgroupThreads, (kM + kN) * kBlock}, stream, args);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET
