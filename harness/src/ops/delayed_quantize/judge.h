// The verdict on the steps of a quantizer with delayed scaling.
#pragma once

#include "judge/quantizer/fit_convention.h"
#include "model/outcome.h"

namespace fp8check::harness {

/// The convention that fits the steps best, if their history was kept rightly.
Fit fit_steps(const CallResult& result);

/// It is exact if any of the fit's conventions explains every step. If they are a guess, a result
/// that is near is `bounded`.
Judgement judge_steps(const CallResult& result, const Fit& fit, bool is_a_guess);

}  // namespace fp8check::harness
