// Takes the place of gpu_library.cc in a build without the CUDA Toolkit, where no device is a GPU.
#include <stdexcept>

#include "planted/patched_kernels.h"

namespace fp8check::kernels::libraries::planted_cuda {

const KernelLibrary& kernel_library() { throw std::logic_error("a GPU in a build without CUDA"); }

}  // namespace fp8check::kernels::libraries::planted_cuda
