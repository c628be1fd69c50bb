// The verdict on a GEMM's result.
#pragma once

#include "judge/product.h"
#include "model/verdict.h"

namespace fp8check::harness {

/// Exact under `declared`, or wrong.
Judgement judge_declared(const GemmResult& result, const Arithmetic& declared);

/// Exact under the simplest Arithmetic that fits; if none does, bounded or wrong by the bound.
Judgement judge_undeclared(const GemmResult& result);

}  // namespace fp8check::harness
