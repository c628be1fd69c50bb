// The GPU's kernels, with the patched quantize and amax in place of the real ones.
#include "device/cuda_error.h"
#include "selftest/patched_kernels.h"

namespace fp8check::harness::planted_cuda {

const KernelLibrary& kernel_library() {
  static const KernelLibrary library = [] {
    KernelLibrary mixed = cuda::kernel_library();
    mixed.quantize = kernels::quantize;
    mixed.amax = kernels::amax;
    return mixed;
  }();
  for (const auto upload : planted::uploads()) upload();
  require_cuda(cudaDeviceSynchronize());
  return library;
}

}  // namespace fp8check::harness::planted_cuda
