#include "gemm/hopper/kernel.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
template Status launch_hopper_tile<64, 32>(const HopperParams&, int, Stream);
}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
