// The operation `dequantize`: FP8 values times their scales, in a wider type.
#pragma once

#include "ops/module.h"

namespace fp8check::harness {

Module dequantize_module();

}  // namespace fp8check::harness
