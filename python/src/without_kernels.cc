// A Device holds a table of our kernels, but _core checks only Python callables and never looks in
// it. With empty tables defined here, the linker leaves the kernels in their archives, and a wheel
// holds them once, in _ops.
#include "library/kernel_library.h"

namespace fp8check::kernels::libraries {
namespace {

constexpr KernelLibrary kEmpty{};

}  // namespace

const KernelLibrary& cuda::kernel_library() { return kEmpty; }
const KernelLibrary& emulated::kernel_library() { return kEmpty; }

}  // namespace fp8check::kernels::libraries
