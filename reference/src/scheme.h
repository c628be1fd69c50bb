// How one element of a GEMM is scaled and cast. epilogue.cc does the same to whole tiles.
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

/// Adding -0 changes nothing, so to start from it is to start from the first term.
inline float first_sum(const Arithmetic& arithmetic) {
  return arithmetic.keeps_minus_zero ? -0.0F : 0.0F;
}

/// A fused epilogue adds +0 for a missing bias. An unfused one adds nothing, which is to add -0.
inline float missing_bias(const Arithmetic& arithmetic) { return arithmetic.fused ? 0.0F : -0.0F; }

/// The cast of an F32 result to the output type.
inline uint32_t store(const GemmProblem& problem, float result) {
  return encode(problem.out_type, is_fp8(problem.out_type) ? result * problem.out_scale : result);
}

}  // namespace fp8check::reference::internal
