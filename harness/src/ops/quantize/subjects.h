// Our quantize and amax kernels.
#pragma once

#include "ops/quantize/quantize.h"
#include "ops/shared/our_kernels.h"

namespace fp8check::harness {

Subject quantize_subject(KernelSource kernels);
Subject mx_subject(KernelSource kernels);
Subject amax_subject(KernelSource kernels);

// For a call with the keys of those subjects.
kernels::QuantizeArgs quantize_args(const Call& call);
kernels::AmaxArgs amax_args(const Call& call);

/// Of the kernels in which a team of threads holds a row.
Edges team_edges();
/// Moves some cases into the lean kernels for aligned BF16, and some just past a condition of
/// those.
void steer_to_plain_rows(const std::vector<std::string>& inputs, Case& c, Random& random);

}  // namespace fp8check::harness
