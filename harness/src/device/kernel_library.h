// The kernels as built for one target. A program holds both, and a Device hands out its own.
#pragma once

#include "device/probe_kernels.h"
#include "fp8check/kernels/linear.h"

namespace fp8check::harness {

struct KernelLibrary {
  kernels::Status (*plan_gemm)(const kernels::GemmArgs&, kernels::GemmPlan&);
  kernels::Status (*gemm)(const kernels::GemmArgs&, kernels::Stream);
  kernels::Status (*quantize)(const kernels::QuantizeArgs&, kernels::Stream);
  kernels::Status (*amax)(const kernels::AmaxArgs&, kernels::Stream);
  kernels::Status (*probe_mma)(const kernels::ProbeArgs&, kernels::Stream);
  kernels::Status (*probe_wgmma)(const kernels::ProbeArgs&, kernels::Stream);
  kernels::Status (*plan_fused_gemm)(const kernels::FusedGemmArgs&, kernels::GemmPlan&);
  kernels::Status (*fused_gemm)(const kernels::FusedGemmArgs&, kernels::Stream);
  kernels::Status (*plan_linear_forward)(const kernels::LinearForwardArgs&, kernels::LinearPlan&);
  kernels::Status (*linear_forward)(const kernels::LinearForwardArgs&, kernels::Stream);
  kernels::Status (*plan_linear_backward)(const kernels::LinearBackwardArgs&, kernels::LinearPlan&);
  kernels::Status (*linear_backward)(const kernels::LinearBackwardArgs&, kernels::Stream);
};

namespace cuda {
const KernelLibrary& kernel_library();
}
namespace emulated {
const KernelLibrary& kernel_library();
}

}  // namespace fp8check::harness
