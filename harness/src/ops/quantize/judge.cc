#include "ops/quantize/judge.h"

#include <fmt/core.h>

#include <optional>

#include "judge/judge_amax.h"
#include "judge/judge_tensor.h"
#include "ops/quantize/delayed_faults.h"
#include "ops/quantize/ignored_strides.h"

namespace fp8check::harness {
namespace {

/// As [rows,cols], whichever way they were stored.
MatrixView codes_in(const CallResult& result) {
  return result.outputs.contains("out") ? result.outputs.at("out")
                                        : result.outputs.at("transposed").transposed();
}

/// A GEMM multiplies the padding by zeros, which does not cancel a NaN.
Judgement judge_padding(const CallResult& result, const MatrixView& unpadded) {
  const MatrixView& padded = result.outputs.at("scale");
  const ElementType type = element_type(result.spec[kScaleType]);
  for (int64_t row = 0; row < padded.rows; ++row) {
    for (int64_t col = row < unpadded.rows ? unpadded.cols : 0; col < padded.cols; ++col) {
      const float value = value_at(type, padded, row, col);
      if (std::isfinite(value)) continue;
      return {.verdict = Verdict::wrong,
              .detail = fmt::format("scale[{},{}] is {}, in the padding around its {} x {} scales, "
                                    "which must be filled with finite values\n",
                                    row, col, value, unpadded.rows, unpadded.cols),
              .fault = "padding"};
    }
  }
  return {};
}

Judgement judge_amax_of_x(const CallResult& result, const Convention& convention) {
  const Matrix& x = result.inputs.at("x");
  return judge_amax("amax", {x, amax_under(convention, x), earlier_amax(result, "amax"),
                             result.outputs.at("amax")});
}

/// A wrong history explains whatever else is wrong.
Judgement with_cause_in_history(Judgement judgement, const CallResult& result) {
  if (judgement.verdict != Verdict::wrong || result.purpose == Purpose::hypothesis ||
      !result.outputs.contains("state")) {
    return judgement;
  }
  if (const Diagnosis cause = diagnose_delayed_step(result)) cause.attach_to(judgement);
  return judgement;
}

}  // namespace

QuantizeResult quantize_result_of(const CallResult& result) {
  const Case& c = result.spec;
  const bool is_given = scale_mode(c) == kernels::ScaleMode::given;
  const reference::GroupShape group = group_shape(c);
  const MatrixView stored =
      is_given ? result.inputs.at("scale").view() : result.outputs.at("scale");
  const TensorSpec unpadded{
      .name = "", .shape = ScaleSpec{group.rows, group.cols}.shape_for({c[kRows], c[kCols]})};
  const auto scales = std::make_shared<Matrix>(Type::f32, unpadded.rows(), unpadded.cols());
  const ElementType type = element_type(c[kScaleType]);
  for (int64_t row = 0; row < scales->rows(); ++row) {
    for (int64_t col = 0; col < scales->cols(); ++col) {
      // The bits of a NaN tell whether it is the poison.
      scales->set_bits(row, col,
                       type == ElementType::f32
                           ? stored.bits(row, col)
                           : encode(Type::f32, value_at(type, stored, row, col)));
    }
  }
  return {result.inputs.at("x"), codes_in(result), *scales, group, is_given, c[kMargin], scales};
}

Judgement judge_quantize_call(const CallResult& result, const QuantizerRules& rules) {
  Matrices expected = expected_outputs(result.spec, result.inputs, rules.convention);
  std::optional<QuantizeResult> with_made_scales;
  if (result.outputs.contains("scale")) {
    accept_open_codes(with_made_scales.emplace(quantize_result_of(result)), expected.at("out"));
  }
  // A guessed convention leaves some room, which a second copy of the codes must use alike.
  const bool has_out = result.outputs.contains("out");
  Judgement of_the_rest;
  bool has_wrong_values = false;
  for (const auto& [name, actual] : result.outputs) {
    Judgement one;
    if (name == "scale") {
      one = judge_tensor(name, expected.at(name), with_made_scales->scales);
      combine(of_the_rest, judge_padding(result, with_made_scales->scales));
    } else if (name == "transposed") {
      const MatrixView codes =
          has_out && rules.is_a_guess ? codes_in(result) : expected.at("out").view();
      one = judge_tensor(name, codes.transposed(), actual);
    } else if (name == "amax") {
      one = judge_amax_of_x(result, rules.convention);
    } else {
      one = judge_tensor(name, expected.at(name), actual);
      // The words of a state or a history have no tiles, and are not rounded alike.
      if (name != "out") Diagnosis().attach_to(one);
    }
    if (name == (has_out ? "out" : "transposed") || name == "scale") {
      has_wrong_values |= one.verdict != Verdict::exact;
    } else {
      combine(of_the_rest, one);
    }
  }
  if (!has_wrong_values) return with_cause_in_history(of_the_rest, result);

  const Matrix delayed_scale = Matrix::scalar(
      expected.contains("state") ? delayed_state_in(expected.at("state")).used_scale : 1);
  const QuantizeResult values =
      expected.contains("state")
          ? QuantizeResult{result.inputs.at("x"), codes_in(result), delayed_scale, {}, true}
          : quantize_result_of(result);
  Judgement judgement = judge_quantized(values, rules);
  if (!has_out) judgement.detail.insert(0, "with `transposed` read back as `out`, ");
  if (judgement.verdict == Verdict::wrong && has_out) {
    const std::string stride = diagnose_strides(result.spec, values, rules.convention);
    if (!stride.empty())
      Diagnosis{stride, judgement.conjecture.empty() ? "" : stride}.attach_to(judgement);
  }
  combine(judgement, of_the_rest);
  return with_cause_in_history(judgement, result);
}

}  // namespace fp8check::harness
