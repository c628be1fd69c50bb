// The verdict on one call of quantize or amax, under a Convention.
#pragma once

#include "judge/quantizer/judge_quantized.h"
#include "ops/quantize/quantize.h"

namespace fp8check::harness {

/// Of a quantize call that has an `out`, and does not use delayed scaling.
QuantizeResult quantize_result_of(const CallResult& result);

Judgement judge_quantize_call(const CallResult& result, const QuantizerRules& rules);

}  // namespace fp8check::harness
