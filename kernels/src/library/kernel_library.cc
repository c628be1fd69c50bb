// Compiled once for each target.
#include "library/kernel_library.h"

namespace fp8check::kernels::libraries::FP8CHECK_TARGET {

const KernelLibrary& kernel_library() {
  static constexpr KernelLibrary kLibrary{.plan_gemm = plan_gemm,
                                          .gemm = gemm,
                                          .quantize = quantize,
                                          .amax = amax,
                                          .plan_fused_gemm = plan_fused_gemm,
                                          .fused_gemm = fused_gemm,
                                          .plan_linear_forward = plan_linear_forward,
                                          .linear_forward = linear_forward,
                                          .plan_linear_backward = plan_linear_backward,
                                          .linear_backward = linear_backward,
                                          .plan_grouped_gemm = plan_grouped_gemm,
                                          .grouped_gemm = grouped_gemm,
                                          .quantize_mx = quantize_mx,
                                          .dequantize = dequantize,
                                          .silu_mul_quantize = silu_mul_quantize,
                                          .rms_norm_quantize = rms_norm_quantize};
  return kLibrary;
}

}  // namespace fp8check::kernels::libraries::FP8CHECK_TARGET
