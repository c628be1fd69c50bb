#pragma once

#include "common/basics.h"
#include "fp8check/kernels/linear.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// The gradient of the bias, from a [rows, cols] `g` that has been checked.
Status launch_column_sums(const Bf16Operand& g, int64_t rows, int64_t cols, const BiasGradient& out,
                          int max_blocks, Stream stream);

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
