// The operation `gemm`: FP8 operands with their scales, and a bias.
#pragma once

#include "ops/module.h"
#include "ops/shared/product.h"

namespace fp8check::harness {

const Operation& gemm_operation();
Module gemm_module();

/// Views of a case's inputs, for the reference.
reference::GemmProblem gemm_problem(const Case& c, const Matrices& inputs);

/// `a`, which has `m` rows, `b` and their scales.
std::vector<TensorSpec> gemm_operands(const Case& c, int64_t m);
/// The values of those.
Matrices gemm_operand_values(const Case& c, int64_t m, const Pattern& pattern);

/// How other people's GEMMs are met, less the terms on tensors that only `gemm` has.
Interface gemm_interface();

}  // namespace fp8check::harness
