// Reads the result file of a quantizer: `x`, `out` and `scale`. See docs/verify.md.
#pragma once

#include "model/operation.h"

namespace fp8check::harness {

/// The tensor `scale`, as one row of F32. Throws InputError.
Matrix widened_scales(const StoredTensor& tensor);

std::optional<StoredResult> read_stored_quantize(const Safetensors& file,
                                                 const std::string& held_to);

}  // namespace fp8check::harness
