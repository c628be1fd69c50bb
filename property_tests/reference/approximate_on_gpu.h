// Runs the approximate instructions on a GPU.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace fp8check::reference {

struct Approximations {
  float reciprocal;  ///< Of the divisor.
  float quotient;
};

/// The bits of the dividend that is tried with a divisor. Every value is one divisor's.
constexpr uint32_t dividend_for(uint32_t divisor) {
  const uint32_t mixed = (divisor ^ divisor >> 15) * 0x2C1B3C6DU;
  return (mixed ^ mixed >> 13) * 0x297A2D39U;
}

/// For the `count` divisors whose bits start at `first`, into device memory.
cudaError_t approximate_on_gpu(uint32_t first, uint32_t count, Approximations* results);

}  // namespace fp8check::reference
