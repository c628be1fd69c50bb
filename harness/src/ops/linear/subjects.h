// Our fused GEMM, and both passes of our linear layer.
#pragma once

#include "ops/linear/linear.h"
#include "ops/shared/our_kernels.h"

namespace fp8check::harness {

Subject fused_gemm_subject(KernelSource kernels);
/// `operation` is either pass.
Subject linear_subject(const Operation& operation, KernelSource kernels);

// For a call with the keys of those subjects. They have no workspace.
kernels::FusedGemmArgs fused_gemm_args(const Call& call);
/// Its output is null in a backward case, unless the route is `saved`.
kernels::LinearForwardArgs linear_forward_args(const Call& call);
kernels::LinearBackwardArgs linear_backward_args(const Call& call);

/// The same products in BF16 on cuBLASLt, on the same buffers. The bias and its gradient are left
/// out.
Peer bf16_peer(Trial& ours);

}  // namespace fp8check::harness
