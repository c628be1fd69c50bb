// The habits of real quantizers that pass with a warning.
#pragma once

#include "judge/quantizer/quantized.h"

namespace fp8check::harness {

/// Those that show in a result that follows `convention`.
std::vector<Warning> quantizer_habits(const QuantizeResult& result, const Convention& convention);

}  // namespace fp8check::harness
