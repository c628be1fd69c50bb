// Reads the result files of quantizers that follow a SiLU-mul, which have `gate`, or an RMSNorm,
// which have `weight`.
#pragma once

#include "model/operation.h"

namespace fp8check::harness {

std::optional<StoredResult> read_stored_silu_mul(const Safetensors& file,
                                                 const std::string& held_to);
std::optional<StoredResult> read_stored_rms_norm(const Safetensors& file,
                                                 const std::string& held_to);

/// Throws InputError unless it is empty: no convention fixes these kernels' bits.
void refuse_to_be_held_to(const std::string& convention);

}  // namespace fp8check::harness
