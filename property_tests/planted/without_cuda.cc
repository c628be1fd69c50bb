// Takes the place of gpu_library.cc in a build without the CUDA Toolkit.
#include "errors.h"
#include "selftest/patched_kernels.h"

namespace fp8check::harness::planted_cuda {

const KernelLibrary& kernel_library() {
  throw NoGpu("this program was built without the CUDA Toolkit");
}

}  // namespace fp8check::harness::planted_cuda
