// GEMMs with `repeats=yes`. The rows of each operand repeat, with their scales and biases, so the
// output is one corner over and over. The reference computes the corner, and every other element
// is compared with it.
#pragma once

#include "ops/gemm/gemm.h"

namespace fp8check::harness {

/// The case of the corner alone. It has the same values there as the whole.
Case corner_of(const Case& c);

/// The inputs of `c`, from those of its corner.
Matrices repeat_inputs(const Case& c, Matrices corner);

Judgement judge_repeating(const CallResult& result, const Rules& rules);

}  // namespace fp8check::harness
