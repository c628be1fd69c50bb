// Reads the result file of a grouped GEMM, which has `offsets` or `counts`.
#pragma once

#include "model/operation.h"

namespace fp8check::harness {

std::optional<StoredResult> read_stored_groups(const Safetensors& file, const std::string& held_to);

}  // namespace fp8check::harness
