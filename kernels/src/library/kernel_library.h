// The public calls as built for one target, so that one program can hold several builds. Internal.
#pragma once

#include "fp8check/kernels/fused_gemm.h"
#include "fp8check/kernels/fused_quantize.h"
#include "fp8check/kernels/gemm.h"
#include "fp8check/kernels/grouped_gemm.h"
#include "fp8check/kernels/linear.h"
#include "fp8check/kernels/mx.h"
#include "fp8check/kernels/quantize.h"

namespace fp8check::kernels {

struct KernelLibrary {
  Status (*plan_gemm)(const GemmArgs&, GemmPlan&);
  Status (*gemm)(const GemmArgs&, Stream);
  Status (*quantize)(const QuantizeArgs&, Stream);
  Status (*amax)(const AmaxArgs&, Stream);
  Status (*plan_fused_gemm)(const FusedGemmArgs&, GemmPlan&);
  Status (*fused_gemm)(const FusedGemmArgs&, Stream);
  Status (*plan_linear_forward)(const LinearForwardArgs&, LinearPlan&);
  Status (*linear_forward)(const LinearForwardArgs&, Stream);
  Status (*plan_linear_backward)(const LinearBackwardArgs&, LinearPlan&);
  Status (*linear_backward)(const LinearBackwardArgs&, Stream);
  Status (*plan_grouped_gemm)(const GroupedGemmArgs&, GemmPlan&);
  Status (*grouped_gemm)(const GroupedGemmArgs&, Stream);
  Status (*quantize_mx)(const MxQuantizeArgs&, Stream);
  Status (*dequantize)(const DequantizeArgs&, Stream);
  Status (*silu_mul_quantize)(const SiluMulQuantizeArgs&, Stream);
  Status (*rms_norm_quantize)(const RmsNormQuantizeArgs&, Stream);
};

/// A build with another FP8CHECK_TARGET defines its own, in a namespace of that name.
namespace libraries {
namespace cuda {
const KernelLibrary& kernel_library();
}
namespace emulated {
const KernelLibrary& kernel_library();
}
}  // namespace libraries

}  // namespace fp8check::kernels
