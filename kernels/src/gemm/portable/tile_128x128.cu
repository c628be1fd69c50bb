#include "gemm/portable/kernel.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
template Status launch_portable_tile<128>(const GemmParams&, int, Stream);
}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
