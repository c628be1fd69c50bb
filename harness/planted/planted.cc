#include "planted/planted.h"

#include <vector>

#include "planted/patched_kernels.h"
#include "planted/switch.h"

namespace fp8check::planted {

std::span<const Fault> faults() {
  static const std::vector<Fault> all = [] {
    std::vector<Fault> listed{
#include "planted_faults.inc"
    };
    for (Fault& fault : listed) fault.is_stale |= failed_to_compile;
    return listed;
  }();
  return all;
}

void activate(int fault) { active = fault; }

const kernels::KernelLibrary& kernel_library(bool on_gpu) {
  return on_gpu ? kernels::libraries::planted_cuda::kernel_library()
                : kernels::libraries::planted_emulated::kernel_library();
}

bool is_patched_for_gpu(std::string_view kernel) {
  return kernel == "quantize" || kernel == "amax";
}

}  // namespace fp8check::planted
