// The GPU's kernels, with the patched quantize and amax in place of the real ones.
#include <utility>

#include "cli/selftest/patched_kernels.h"
#include "device/cuda_error.h"

namespace fp8check::harness::planted_cuda {

const KernelLibrary& kernel_library() {
  static const KernelLibrary library = [] {
    KernelLibrary mixed = cuda::kernel_library();
    mixed.quantize = kernels::quantize;
    mixed.amax = kernels::amax;
    return mixed;
  }();
  // Only on a change, which comes with planning. At a launch, this wait would break a graph's
  // capture, and hide work that strays from the stream.
  static int uploaded = planted::kNoFault;
  if (std::exchange(uploaded, planted::active) != planted::active) {
    for (const auto upload : planted::uploads()) upload();
    require_cuda(cudaDeviceSynchronize());
  }
  return library;
}

}  // namespace fp8check::harness::planted_cuda
