#include "ops/quantize/judge.h"

#include "judge/judge_tensor.h"
#include "ops/quantize/ignored_strides.h"

namespace fp8check::harness {

QuantizeResult quantize_result_of(const CallResult& result) {
  const Case& c = result.spec;
  const bool is_given = scale_mode(c) == kernels::ScaleMode::given;
  return {.x = result.inputs.at("x"),
          .out = result.outputs.at("out"),
          .scales = is_given ? result.inputs.at("scale").view() : result.outputs.at("scale"),
          .group = group_shape(c),
          .scale_is_given = is_given,
          .margin = c[kMargin]};
}

Judgement judge_quantize_call(const CallResult& result, const QuantizerRules& rules) {
  const Matrices expected = expected_outputs(result.spec, result.inputs, rules.convention);
  Judgement of_the_rest;
  bool has_wrong_values = false;
  for (const auto& [name, actual] : result.outputs) {
    const MatrixView wanted =
        name == "transposed" ? expected.at("out").view().transposed() : expected.at(name).view();
    const Judgement one = judge_tensor(name, wanted, actual);
    if (result.outputs.contains("out") && (name == "out" || name == "scale")) {
      has_wrong_values |= one.verdict != Verdict::exact;
    } else {
      combine(of_the_rest, one);
    }
  }
  if (!has_wrong_values) return of_the_rest;

  const Matrix delayed_scale = Matrix::scalar(
      expected.contains("state") ? delayed_state_in(expected.at("state")).used_scale : 1);
  const QuantizeResult values =
      expected.contains("state")
          ? QuantizeResult{result.inputs.at("x"), result.outputs.at("out"), delayed_scale, {}, true}
          : quantize_result_of(result);
  Judgement judgement = judge_quantized(values, rules);
  if (judgement.verdict == Verdict::wrong) {
    const std::string stride = diagnose_strides(result.spec, values, rules.convention);
    if (!stride.empty()) judgement.diagnosis = stride;
  }
  combine(judgement, of_the_rest);
  return judgement;
}

}  // namespace fp8check::harness
