// What a wrong step of delayed scaling did to its history.
#pragma once

#include "judge/diagnose.h"
#include "ops/quantize/quantize.h"

namespace fp8check::harness {

/// Names a mistake only if it gives the state and the history, and no other does.
Diagnosis diagnose_delayed_step(const CallResult& result);

}  // namespace fp8check::harness
