// The operation `routed_gemm`: each token is multiplied by the experts that it is routed to.
#pragma once

#include "ops/module.h"

namespace fp8check::harness {

Module routed_gemm_module();

}  // namespace fp8check::harness
