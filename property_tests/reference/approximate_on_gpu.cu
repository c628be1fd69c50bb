#include "reference/approximate_on_gpu.h"

namespace fp8check::reference {
namespace {

constexpr uint32_t kThreads = 256;

__global__ void approximate(uint32_t first, uint32_t count, Approximations* results) {
  const uint32_t index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= count) return;
  const float divisor = __uint_as_float(first + index);
  const float dividend = __uint_as_float(dividend_for(first + index));
  Approximations result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result.reciprocal) : "f"(divisor));
  asm("div.full.f32 %0, %1, %2;" : "=f"(result.quotient) : "f"(dividend), "f"(divisor));
  results[index] = result;
}

}  // namespace

cudaError_t approximate_on_gpu(uint32_t first, uint32_t count, Approximations* results) {
  approximate<<<(count + kThreads - 1) / kThreads, kThreads>>>(first, count, results);
  return cudaGetLastError();
}

}  // namespace fp8check::reference
