// The verdict on an output whose bits are known, and on several outputs together.
#pragma once

#include "fp8check/reference/matrix.h"
#include "model/verdict.h"

namespace fp8check::harness {

Judgement judge_tensor(std::string_view name, const reference::MatrixView& expected,
                       const reference::MatrixView& actual);

/// Keeps the first of the worst verdicts, and the details of all.
void combine(Judgement& all, const Judgement& one);

}  // namespace fp8check::harness
