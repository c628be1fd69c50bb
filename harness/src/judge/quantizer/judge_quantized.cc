#include "judge/quantizer/judge_quantized.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "judge/judge_tensor.h"
#include "judge/quantizer/diagnose_quantized.h"

namespace fp8check::harness {
namespace {

constexpr size_t kExplained = 4;

/// An Expectation that is not met.
class Difference {
 public:
  explicit Difference(const Expectation& expectation)
      : expectation_(expectation),
        result_(expectation.result),
        convention_(expectation.convention),
        right_(result_, convention_),
        sample_(expectation.wrong_groups()) {}

  [[nodiscard]] bool has_near_scales() const {
    for (int64_t i = 0; i < result_.groups(); ++i) {
      if (!is_near_scale(result_.reported(i), right_.scales[i].reported)) return false;
    }
    return true;
  }

  [[nodiscard]] bool has_near_codes() const {
    const reference::MatrixView expected = expectation_.expected.values;
    for (int64_t row = 0; row < expected.rows; ++row) {
      for (int64_t col = 0; col < expected.cols; ++col) {
        const uint32_t code = result_.out.bits(row, col);
        if (!same_value(expected.type, code, expected.bits(row, col)) &&
            !is_of_a_near_multiplier(code, row, col)) {
          return false;
        }
      }
    }
    return true;
  }

  [[nodiscard]] bool is_reproduced_by(const CastFault& fault) const {
    return expectation_.wrong_scales.count() == 0 &&
           wrong_codes_in(sample_, convention_, &fault) == 0;
  }

  [[nodiscard]] bool makes_nan_of_zeros() const {
    const reference::Format& fp8 = format_of(result_.out.type);
    const auto& wrong = expectation_.wrong_codes.kept();
    return !result_.scale_is_given && !wrong.empty() &&
           std::ranges::all_of(wrong, [&](const Mismatches::Element& e) {
             const int64_t group = result_.group_of(e.row, e.col);
             // A clamp may have made its bound of the NaN.
             return right_.amaxes[group] == 0 && (e.actual & fp8.nan_code()) >= fp8.max_code &&
                    !std::isnormal(result_.reported(group));
           });
  }

  /// The inputs behind the first wrong scales or, if there are none, codes.
  [[nodiscard]] std::string describe_inputs() const {
    const bool of_scales = expectation_.wrong_scales.count() > 0 &&
                           (expectation_.wrong_codes.count() == 0 || !has_near_scales());
    const auto wrong = (of_scales ? expectation_.wrong_scales : expectation_.wrong_codes).first();
    std::string text;
    for (const Mismatches::Element& e : wrong.first(std::min(wrong.size(), kExplained))) {
      text += of_scales ? fmt::format("  scale[{},{}] is for an amax of {}\n", e.row, e.col,
                                      right_.amaxes[e.row * result_.scales.cols + e.col])
                        : describe_element(e.row, e.col);
    }
    return text;
  }

 private:
  [[nodiscard]] bool is_of_a_near_multiplier(uint32_t code, int64_t row, int64_t col) const {
    const GroupScale& scale = right_.scales[result_.group_of(row, col)];
    int exponent = 0;
    // No division is approximate, and no product is rounded, if it is by a power of two.
    if ((result_.scale_is_given || convention_.power_of_two) &&
        std::abs(std::frexp(scale.factor, &exponent)) == 0.5F) {
      return false;
    }
    const reference::FP8Cast cast(convention_, result_.out.type);
    const float scaled = scale.scaled(result_.x(row, col));
    constexpr float kSlack = kHonestUlps * 0x1p-23F;
    return same_value(result_.out.type, code, cast(scaled * (1 - kSlack))) ||
           same_value(result_.out.type, code, cast(scaled * (1 + kSlack)));
  }

  [[nodiscard]] std::string describe_element(int64_t row, int64_t col) const {
    const GroupScale& scale = right_.scales[result_.group_of(row, col)];
    const float x = result_.x(row, col);
    const float scaled = scale.scaled(x);
    std::string text =
        fmt::format("  x[{},{}] is {} (0x{:0{}X}), which a {} of {} makes {}", row, col, x,
                    result_.x.bits(row, col), 2 * bytes_of(result_.x.type),
                    convention_.inverse ? "multiplier" : "scale", scale.reported, scaled);
    if (!(std::abs(scaled) < max_of(result_.out.type))) return text + "\n";
    const Neighbours around(result_.out.type, std::abs(scaled));
    const float distance =
        std::abs(std::abs(scaled) - around.midpoint()) / (around.above - around.below);
    return fmt::format("{}: {} the midpoint of {} and {}\n", text,
                       distance == 0 ? "on" : fmt::format("{:.2g} of a step from", distance),
                       std::copysign(around.below, scaled), std::copysign(around.above, scaled));
  }

  const Expectation& expectation_;
  const QuantizeResult& result_;
  const Convention& convention_;
  GroupScales right_;
  Groups sample_;
};

}  // namespace

Judgement judge_quantized(const QuantizeResult& result, const QuantizerRules& rules) {
  const Expectation expectation(result, rules.convention);
  if (expectation.is_met()) return {};
  const Difference difference(expectation);
  const bool has_near_scales = difference.has_near_scales();
  const bool shows_the_fault = rules.fault != nullptr && difference.is_reproduced_by(*rules.fault);

  // A wrong scale makes wrong codes, so its pattern says more than theirs.
  Judgement judgement;
  const Judgement of_scales = judge_tensor("scale", expectation.expected.scales, result.scales);
  if (!has_near_scales) combine(judgement, of_scales);
  combine(judgement, judge_tensor("out", expectation.expected.values, result.out));
  if (has_near_scales) combine(judgement, of_scales);
  judgement.detail += difference.describe_inputs();

  if (rules.is_a_guess && !shows_the_fault && has_near_scales && difference.has_near_codes()) {
    return {
        Verdict::bounded, "",
        fmt::format("{}Each scale is within {} ulp of that convention's, and each code is right "
                    "for a multiplier that near.\n",
                    judgement.detail, kHonestUlps)};
  }
  judgement.fault = has_near_scales ? "codes" : kFaultOfScales;
  Diagnosis cause;
  if (shows_the_fault) {
    cause.text = judgement.fault = rules.fault->diagnosis;
  } else if (difference.makes_nan_of_zeros()) {
    cause.text = judgement.fault =
        "It makes NaN of a block of zeros, since its scale has no floor.";
  } else {
    cause = diagnose_quantized(expectation, !rules.is_a_guess);
  }
  // A scale that is a little too large looks like a truncation, which the cast faults test for.
  if (cause || judgement.conjecture == kTruncation) cause.attach_to(judgement);
  return judgement;
}

}  // namespace fp8check::harness
