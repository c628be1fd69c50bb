// The patched kernels as nvcc builds them, for `selftest --ptx` to interpret.
#include <utility>

#include "planted/switch.h"

namespace fp8check::kernels::libraries::planted_ptx {
const KernelLibrary& kernel_library();
}

extern "C" const fp8check::kernels::KernelLibrary& fp8check_planted_kernels(int fault) {
  using namespace fp8check;
  if (std::exchange(planted::active, fault) != fault) {
    for (const auto upload : planted::uploads()) upload();
  }
  return kernels::libraries::planted_ptx::kernel_library();
}
