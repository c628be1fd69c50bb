// The operations `silu_mul_quantize` and `rms_norm_quantize`, which quantize what they compute,
// with a scale for each row or each 128 columns.
#pragma once

#include "ops/module.h"

namespace fp8check::harness {

Module silu_mul_quantize_module();
Module rms_norm_quantize_module();

}  // namespace fp8check::harness
