// Our kernels as nvcc built them, for `run --plugin` to interpret.
#include "library/kernel_library.h"

extern "C" const fp8check::kernels::KernelLibrary& fp8check_our_kernels(bool /*on_gpu*/) {
  return fp8check::kernels::libraries::cuda::kernel_library();
}
