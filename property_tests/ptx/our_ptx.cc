// Our kernels as nvcc built them, for `run --plugin` to interpret.
#include "library/kernel_library.h"

extern "C" constexpr auto fp8check_our_kernels = +[](bool /*on_gpu*/) -> const auto& {
  return fp8check::kernels::libraries::cuda::kernel_library();
};
