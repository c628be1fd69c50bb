// The verdict on a quantizer's scales and codes.
#pragma once

#include "judge/quantizer/fit_convention.h"
#include "model/verdict.h"

namespace fp8check::harness {

/// What a quantizer is held to.
struct QuantizerRules {
  Convention convention = {};
  /// It is the nearest that a search found, so a result close to it is `bounded`.
  bool is_a_guess = false;
  /// Seen in other results of the kernel. One that shows it is `wrong`, however close.
  const CastFault* fault = nullptr;

  static QuantizerRules found_by(const Fit& fit) { return {fit.best.front(), true, fit.fault}; }
};

/// The `fault` of a result whose scales are far from the convention's.
inline constexpr const char* kFaultOfScales = "scales";

/// It has no warnings: see `quantizer_habits`.
Judgement judge_quantized(const QuantizeResult& result, const QuantizerRules& rules);

}  // namespace fp8check::harness
