// The GPU's kernels, with the patched quantize and amax in place of the real ones.
#include <stdexcept>
#include <string>
#include <utility>

#include "planted/patched_kernels.h"
#include "planted/switch.h"

namespace fp8check::kernels::libraries::planted_cuda {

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
    if (const cudaError_t error = cudaDeviceSynchronize(); error != cudaSuccess) {
      throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
    }
  }
  return library;
}

}  // namespace fp8check::kernels::libraries::planted_cuda
