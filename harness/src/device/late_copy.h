// A copy that lets a dependent launch start at once, and writes as late as it may.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

namespace fp8check::harness {

struct LateCopy {
  std::byte* target;
  const std::byte* source;
  size_t bytes;
  /// In pinned memory. The copy waits until it is set, or for `patience_ms`, and then a while more.
  const volatile int* is_next_enqueued;
  int patience_ms;
};

cudaError_t copy_late(const LateCopy& copy, cudaStream_t stream);

}  // namespace fp8check::harness
