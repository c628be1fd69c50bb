// The operation `delayed_quantize`: a new quantizer with delayed scaling, through several steps.
#pragma once

#include "ops/module.h"

namespace fp8check::harness {

Module delayed_quantize_module();

}  // namespace fp8check::harness
