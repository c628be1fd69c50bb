// The right bits of what our fused quantizers compute, before they quantize it. Each result is F32.
// docs/fused-quantizers.md states the formulas.
#pragma once

#include "fp8check/reference/matrix.h"

namespace fp8check::reference {

/// silu(gate) * up, for two matrices of one shape.
Matrix silu_mul(const MatrixView& gate, const MatrixView& up);

/// x / sqrt(mean(x^2) + eps) * weight, along each row. `weight` is [cols,1].
Matrix rms_norm(const MatrixView& x, const MatrixView& weight, float eps);

}  // namespace fp8check::reference
