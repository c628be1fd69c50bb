// Our fused quantizers, which are held to every bit of their formulas.
#pragma once

#include "ops/shared/our_kernels.h"

namespace fp8check::harness {

/// With no scale for a whole tensor, `scaling` has only two values.
inline constexpr KeyName<bool> kInBlocks{kScaling.name};

Subject silu_mul_subject(const Operation& operation, KernelSource kernels);
Subject rms_norm_subject(const Operation& operation, KernelSource kernels);

}  // namespace fp8check::harness
