// multiply_accumulate for the rules that have no groups.
#pragma once

#include "fp8check/reference/instruction.h"

namespace fp8check::reference::internal {

void add_products_in_order(InstructionRule::Adder adder, const MatrixView& a, const MatrixView& b,
                           float* c, int64_t c_stride);

}  // namespace fp8check::reference::internal
