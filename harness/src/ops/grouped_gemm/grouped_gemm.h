// The operation `grouped_gemm`: each group of the rows of `a` is multiplied by a matrix of its own
// in b [G,N,K], as the experts of a mixture are. docs/grouped-gemm.md has the two groupings.
#pragma once

#include "ops/module.h"

namespace fp8check::harness {

Module grouped_gemm_module();

}  // namespace fp8check::harness
