// Diagnoses a quantizer that does not follow a tensor's strides.
#pragma once

#include "judge/quantizer/quantized.h"
#include "model/case.h"

namespace fp8check::harness {

/// Empty unless other strides give every bit of a result that is wrong under its own.
std::string diagnose_strides(const Case& c, const QuantizeResult& result,
                             const Convention& convention);

}  // namespace fp8check::harness
