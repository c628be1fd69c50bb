// What SiLU-mul and RMSNorm give their quantizer, and the mistakes that are made in each.
#pragma once

#include "judge/quantizer/intervals.h"

namespace fp8check::harness {

inline constexpr float kUsualEps = 1e-6F;

/// silu(gate) * up.
Judgement judge_silu_mul(const reference::MatrixView& gate, const reference::MatrixView& up,
                         const ComputedQuantizeResult& result);

/// x / sqrt(mean(x^2) + eps) * weight, along each row. `weight` is a column.
Judgement judge_rms_norm(const reference::MatrixView& x, const reference::MatrixView& weight,
                         float eps, const ComputedQuantizeResult& result);

}  // namespace fp8check::harness
