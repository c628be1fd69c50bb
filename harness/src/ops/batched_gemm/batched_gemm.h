// The operation `batched_gemm`: out [B,M,N] = a [B,M,K] * transpose(b [B,N,K]), item by item, with
// the scales of a GEMM.
#pragma once

#include "ops/module.h"

namespace fp8check::harness {

Module batched_gemm_module();

}  // namespace fp8check::harness
