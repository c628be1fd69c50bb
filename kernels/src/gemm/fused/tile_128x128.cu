#include "gemm/fused/kernel.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
template Status launch_fused_tile<128>(const FusedParams&, int, Stream);
}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
