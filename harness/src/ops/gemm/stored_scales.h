// Tells what each of a file's scales covers from its shape.
#pragma once

#include "base/safetensors.h"
#include "judge/product.h"

namespace fp8check::harness {

/// [length], [length,1] or [1,length].
bool is_vector(const StoredTensor& tensor, int64_t length);

/// Gives them to the result's problem, which has its operands. Throws InputError.
void set_scales(ProductResult& result, const std::optional<StoredTensor>& scale_a,
                const std::optional<StoredTensor>& scale_b);

}  // namespace fp8check::harness
