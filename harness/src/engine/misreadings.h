// A wrong result is often the right one for a call that was misread: a stride, a layout, a scale or
// an option was ignored. The operation's own judge says whether it is.
#pragma once

#include "judge/diagnose.h"
#include "model/operation.h"

namespace fp8check::harness {

Diagnosis diagnose_misreading(const CallResult& result, const Rules& rules);

}  // namespace fp8check::harness
