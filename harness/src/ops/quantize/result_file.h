// Reads the result file of a quantizer: `x`, `out` and `scale`. See docs/verify.md.
#pragma once

#include "model/operation.h"

namespace fp8check::harness {

std::optional<StoredResult> read_stored_quantize(const Safetensors& file,
                                                 const std::string& held_to);

}  // namespace fp8check::harness
