// The builds of the patched copy, in which planted::active chooses the fault.
#pragma once

#include "library/kernel_library.h"

namespace fp8check::kernels::libraries {

namespace planted_emulated {
const KernelLibrary& kernel_library();
}
namespace planted_cuda {
/// Only its quantize and amax are patched. A call tells the GPU if another fault is on.
const KernelLibrary& kernel_library();
}  // namespace planted_cuda

}  // namespace fp8check::kernels::libraries
