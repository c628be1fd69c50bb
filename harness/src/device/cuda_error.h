#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

namespace fp8check::harness {

/// For the harness's own CUDA calls. A kernel's failures are verdicts, and never come this way.
inline void require_cuda(cudaError_t error) {
  if (error != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

}  // namespace fp8check::harness
