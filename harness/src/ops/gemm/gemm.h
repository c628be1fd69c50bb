// The operation `gemm`: FP8 operands with their scales, and a bias.
#pragma once

#include "judge/product.h"
#include "ops/module.h"
#include "ops/shared/product.h"

namespace fp8check::harness {

const Operation& gemm_operation();
Module gemm_module();

/// A problem, with the scales that it views where a case has them in another form.
struct OwningProblem : reference::GemmProblem {
  Converted converted;

  [[nodiscard]] ProductResult with_output(const MatrixView& out) const {
    return {.problem = *this, .out = out, .converted = converted};
  }
};

/// Of `a`, `b` or their scales: the part that one of a case's several products takes.
using PartOf = std::function<MatrixView(std::string_view name, const MatrixView& whole)>;

/// Views of a case's inputs, for the reference.
OwningProblem gemm_problem(const Case& c, const Matrices& inputs, const PartOf& part_of = {});

/// Of a `gemm` case, by every element.
Judgement judge_whole_gemm(const CallResult& result, const Rules& rules);

/// `keys`, and then those of each operand's scales.
Keys with_operand_scales(Keys keys);

/// `a`, which has `m` rows, `b` and their scales.
std::vector<TensorSpec> gemm_operands(const Case& c, int64_t m);
/// The values of those.
Matrices gemm_operand_values(const Case& c, int64_t m, const Pattern& pattern);

/// How other people's GEMMs are met, less what only `gemm` has.
Interface interface_without_a_bias();

}  // namespace fp8check::harness
