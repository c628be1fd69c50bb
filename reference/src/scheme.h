// What the scalar and the vectorised GEMM share: how scales are applied and results are cast.
#pragma once

#include <cmath>

#include "fp8check/reference/gemm.h"

namespace fp8check::reference::internal {

/// x * scale_a * scale_b + addend, rounded as the Arithmetic says.
inline float scale_and_add(const Arithmetic& arithmetic, float x, float scale_a, float scale_b,
                           float addend) {
  float last_scale = scale_a * scale_b;
  if (arithmetic.scale_order == ScaleOrder::b_then_a) {
    x *= scale_b;
    last_scale = scale_a;
  } else if (arithmetic.scale_order == ScaleOrder::a_then_b) {
    x *= scale_a;
    last_scale = scale_b;
  }
  return arithmetic.fused ? std::fma(x, last_scale, addend) : x * last_scale + addend;
}

/// The cast of an F32 result to the output type.
inline uint32_t store(const GemmProblem& problem, float result) {
  return encode(problem.out_type, is_fp8(problem.out_type) ? result * problem.out_scale : result);
}

}  // namespace fp8check::reference::internal
