// How one element of a GEMM is scaled and cast. epilogue.cc does the same to whole tiles.
#pragma once

#include <cmath>

#include "fp8check/reference/approximate.h"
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
inline uint32_t store(const GemmProblem& problem, float result, bool saturates = true) {
  if (!is_fp8(problem.out_type)) return encode(problem.out_type, result);
  return encode(problem.out_type, result * problem.out_scale,
                saturates ? Overflow::saturate : Overflow::ieee);
}

inline float rounded_to(Type type, float value) { return decode(type, encode(type, value)); }

/// The type that a kernel holds its output in when it adds to it. Nothing is added in FP8.
inline Type held_type(const GemmProblem& problem) {
  return is_fp8(problem.out_type) ? Type::f32 : problem.out_type;
}

/// The type to add the bias in, if there is a bias and it comes after the cast.
inline std::optional<Type> late_bias_type(const GemmProblem& problem,
                                          const Arithmetic& arithmetic) {
  return problem.bias ? arithmetic.late_bias : std::nullopt;
}

inline float add_late_bias(Type held_in, Type added_in, float result, float bias) {
  return rounded_to(added_in,
                    rounded_to(added_in, rounded_to(held_in, result)) + rounded_to(added_in, bias));
}

inline bool is_rescaled(const GemmProblem& problem, const Arithmetic& arithmetic) {
  return problem.block_scales && arithmetic.rescaling != Rescaling::none;
}

/// A rescaled sum is not in the units of `c` until its end.
inline bool starts_from_c(const GemmProblem& problem, const Arithmetic& arithmetic) {
  return problem.c && !arithmetic.adds_c_last && !is_rescaled(problem, arithmetic);
}

/// What a rescaled sum is multiplied by at the end of a block of K.
inline float rescaling_factor(const GemmProblem& problem, const Arithmetic& arithmetic, int64_t row,
                              int64_t col, int64_t k_block) {
  const auto scale = [&](int64_t block) {
    return problem.scale_a_at(row, block) * problem.scale_b_at(col, block);
  };
  if ((k_block + 1) * problem.block_depth >= problem.k()) return scale(k_block);
  return arithmetic.rescaling == Rescaling::divide
             ? scale(k_block) / scale(k_block + 1)
             : approximate_quotient(scale(k_block), scale(k_block + 1));
}

}  // namespace fp8check::reference::internal
