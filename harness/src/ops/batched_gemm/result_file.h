#pragma once

#include "model/operation.h"

namespace fp8check::harness {

/// Claims a file whose scales have the batch dimension. A batch that shares them is a GEMM's file.
std::optional<StoredResult> read_stored_batch(const Safetensors& file, const std::string& held_to);

}  // namespace fp8check::harness
