#include "device/late_copy.h"

namespace fp8check::harness {
namespace {

/// Few blocks, so that the next kernel has room beside them.
constexpr int kBlocks = 8;
constexpr int kThreads = 1024;
constexpr long long kCyclesPerMs = 1'500'000;
/// For the next kernel to start and make its first reads.
constexpr long long kHeadStartCycles = kCyclesPerMs / 2;

__global__ void __launch_bounds__(kThreads) signal_and_then_copy(const LateCopy copy) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  if (threadIdx.x == 0) {
    long long end = clock64() + copy.patience_ms * kCyclesPerMs;
    while (*copy.is_next_enqueued == 0 && clock64() < end) __nanosleep(1000);
    for (end = clock64() + kHeadStartCycles; clock64() < end;) __nanosleep(1000);
  }
  __syncthreads();
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < copy.bytes; i += kBlocks * kThreads) {
    copy.target[i] = copy.source[i];
  }
}

}  // namespace

cudaError_t copy_late(const LateCopy& copy, cudaStream_t stream) {
  signal_and_then_copy<<<kBlocks, kThreads, 0, stream>>>(copy);
  return cudaGetLastError();
}

}  // namespace fp8check::harness
