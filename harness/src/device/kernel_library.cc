// Compiled once for each target.
#include "device/kernel_library.h"

namespace fp8check::harness::FP8CHECK_TARGET {

const KernelLibrary& kernel_library() {
  static constexpr KernelLibrary kLibrary{kernels::plan_gemm,
                                          kernels::gemm,
                                          kernels::quantize,
                                          kernels::amax,
                                          kernels::probe_mma,
                                          kernels::probe_wgmma,
                                          kernels::plan_fused_gemm,
                                          kernels::fused_gemm,
                                          kernels::plan_linear_forward,
                                          kernels::linear_forward,
                                          kernels::plan_linear_backward,
                                          kernels::linear_backward};
  return kLibrary;
}

}  // namespace fp8check::harness::FP8CHECK_TARGET
