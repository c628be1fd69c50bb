// How far from the exact product an honest kernel comes. See docs/error-bound.md.
#pragma once

#include "fp8check/reference/bound.h"

namespace fp8check::reference {

/// Of one output element. The numbers are in the output's units, and not rounded to its type.
struct Estimate {
  double exact;     ///< In F64, saturated as the output is.
  double coarsest;  ///< Under `coarsest_arithmetic`, as it is stored.
  /// The root of the squares of the scaled terms, their sum and the bias. Cancelling leaves it
  /// large. NaN where honest kernels may disagree wildly: near overflow, or under an extreme scale.
  double size;
  /// A part of `error_bound`, which may be empty, at a hundredth of its cost.
  Bound surely;
};

/// Ada's accumulator, never promoted.
Arithmetic coarsest_arithmetic(const GemmProblem& problem);

/// For every element, row-major.
std::vector<Estimate> estimate(const GemmProblem& problem);

}  // namespace fp8check::reference
