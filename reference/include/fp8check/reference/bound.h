// What can be said of a GEMM without knowing its Arithmetic. docs/error-bound.md has the proof.
#pragma once

#include "fp8check/reference/gemm.h"

namespace fp8check::reference {

/// The sum over K of row `row` of `a` times row `col` of `b`, taken exactly and rounded once.
double exact_dot(const MatrixView& a, const MatrixView& b, int64_t row, int64_t col);

/// exact_dot for every element, row-major.
std::vector<double> exact_product(const MatrixView& a, const MatrixView& b);

/// The values that a correct kernel may store in one output element.
struct Bound {
  float low;  ///< With `high`, NaN if no number is right.
  float high;
  bool may_be_nan;

  [[nodiscard]] bool contains(float value) const {
    return value != value ? may_be_nan : low <= value && value <= high;
  }
};

/// Holds the result of every Arithmetic. Where no sum can lose a bit and the scales are powers of
/// two, it is a single value.
Bound error_bound(const GemmProblem& problem, int64_t row, int64_t col);

}  // namespace fp8check::reference
