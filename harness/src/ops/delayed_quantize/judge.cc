#include "ops/delayed_quantize/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "judge/judge_tensor.h"
#include "judge/quantizer/habits.h"
#include "judge/quantizer/judge_quantized.h"
#include "ops/quantize/quantize.h"

namespace fp8check::harness {
namespace {

/// Which amaxes a step's scale is made of.
struct HistoryRule {
  int64_t length;
  bool ages_when_idle = false;
  bool holds_own_amax = false;
};

struct ActiveStep {
  int64_t index;
  QuantizeResult result;  ///< With the scale that it reported taken as given.
  float own_amax;
};

class Steps {
 public:
  explicit Steps(const CallResult& call) : history_(call.spec[kHistory]) {
    const Matrix& active = call.inputs.at("active");
    const int64_t rows = call.spec[kRows];
    for (int64_t i = 0; i < active.rows(); ++i) {
      if (active.bits(i, 0) == 0) continue;
      const MatrixView x = call.inputs.at("x").view().select_rows(i * rows, rows);
      const QuantizeResult result{x,
                                  call.outputs.at("out").select_rows(i * rows, rows),
                                  call.outputs.at("scale").select_rows(i, 1),
                                  {},
                                  true,
                                  call.spec[kMargin]};
      steps_.push_back({i, result, reference::amax(x)});
    }
  }

  [[nodiscard]] const std::vector<ActiveStep>& all() const { return steps_; }

  /// Zero if the history holds nothing.
  [[nodiscard]] float amax_for(size_t step, const HistoryRule& rule) const {
    float amax = 0;
    const size_t end = rule.holds_own_amax ? step + 1 : step;
    for (size_t i = 0; i < end; ++i) {
      const int64_t age = rule.ages_when_idle ? steps_[step].index - steps_[i].index
                                              : static_cast<int64_t>(end - i);
      if (age <= rule.length) amax = std::max(amax, steps_[i].own_amax);
    }
    return amax;
  }

  [[nodiscard]] float scale_for(size_t step, const HistoryRule& rule,
                                const Convention& convention) const {
    return GroupScale::from_amax(convention, amax_for(step, rule), steps_[step].result.setting())
        .reported;
  }

  /// The first step has no history, so its scale may be anything, and a warm start makes it of the
  /// step's own amax.
  [[nodiscard]] Groups groups(bool starts_warm) const {
    Groups groups;
    for (size_t i = 0; i < steps_.size(); ++i) {
      const QuantizeResult& result = steps_[i].result;
      Group& group =
          groups.emplace_back(Group{result.setting(), i == 0 && !starts_warm, result.reported(0),
                                    i == 0 ? steps_[i].own_amax : amax_for(i, {history_})});
      for (int64_t row = 0; row < result.x.rows; ++row) {
        for (int64_t col = 0; col < result.x.cols; ++col) {
          group.elements.push_back(
              {result.x(row, col), static_cast<uint8_t>(result.out.bits(row, col))});
        }
      }
    }
    return groups;
  }

  /// An empty history leaves a scale open.
  [[nodiscard]] std::optional<size_t> first_far_scale(const HistoryRule& rule,
                                                      const Convention& convention) const {
    for (size_t i = 1; i < steps_.size(); ++i) {
      const float reported = steps_[i].result.reported(0);
      if (amax_for(i, rule) > 0 && !is_near_scale(reported, scale_for(i, rule, convention)))
        return i;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string diagnose_history(const Convention& convention) const {
    constexpr const char* kTooLong = "It keeps an amax for longer than its history.";
    constexpr const char* kTooShort = "It forgets an amax before its history is full.";
    const std::array<std::pair<HistoryRule, const char*>, 7> mistakes{
        {{{history_, true}, "Its history ages on idle steps."},
         {{history_ + 1}, kTooLong},
         {{std::ssize(steps_)}, kTooLong},
         {{std::max<int64_t>(history_ - 1, 1)}, kTooShort},
         {{1}, kTooShort},
         {{history_, false, true}, "A step's scale takes in its own amax, and so is not delayed."},
         {{1, false, true}, "A step's scale takes in its own amax, and so is not delayed."}}};
    // A faulty history may have misled the search for its convention.
    for (const Convention& each : {convention, Convention(), Convention{.inverse = true}}) {
      if (!first_far_scale({history_}, each)) break;
      for (const auto& [rule, text] : mistakes) {
        if (!first_far_scale(rule, each)) return text;
      }
    }
    return "";
  }

 private:
  int64_t history_;
  std::vector<ActiveStep> steps_;
};

Judgement judge_history(const Steps& steps, int64_t history, const Convention& convention) {
  const std::optional<size_t> far = steps.first_far_scale({history}, convention);
  if (!far) return {};
  const ActiveStep& step = steps.all()[*far];
  const std::string cause = steps.diagnose_history(convention);
  std::string amaxes;
  for (const ActiveStep& each : std::span(steps.all()).first(*far + 1)) {
    amaxes += fmt::format("  step {} has an amax of {}\n", each.index, each.own_amax);
  }
  return {
      .verdict = Verdict::wrong,
      .detail = fmt::format("step {} reports a scale of {}, and a history with an amax of {} "
                            "gives {}:\n{}",
                            step.index, step.result.reported(0), steps.amax_for(*far, {history}),
                            steps.scale_for(*far, {history}, convention), amaxes),
      .diagnosis = cause,
      .fault = kFaultOfScales,
      .conjecture = cause};
}

}  // namespace

Fit fit_steps(const CallResult& result) {
  const Steps steps(result);
  Fit cold = fit_convention(steps.groups(false));
  if (cold.is_exact) return cold;
  const Fit warm = fit_convention(steps.groups(true));
  return warm.is_exact ? warm : cold;
}

Judgement judge_steps(const CallResult& result, const Fit& fit, bool is_a_guess) {
  const Steps steps(result);
  Conventions exact = exact_among(fit.best, steps.groups(false));
  if (exact.empty()) exact = exact_among(fit.best, steps.groups(true));
  const Convention& convention = exact.empty() ? fit.best.front() : exact.front();
  Judgement judgement = judge_history(steps, result.spec[kHistory], convention);
  for (const ActiveStep& step : steps.all()) {
    if (judgement.verdict == Verdict::wrong) break;
    Judgement one = exact.empty()
                        ? judge_quantized(step.result, {convention, is_a_guess, fit.fault})
                        : Judgement();
    if (one.verdict == Verdict::wrong) {
      judgement = std::move(one);
      judgement.detail.insert(0, fmt::format("in step {}, ", step.index));
    } else {
      combine(judgement, {.warnings = quantizer_habits(step.result, convention)});
    }
  }
  if (exact.empty() && judgement.verdict == Verdict::exact) {
    judgement.verdict = is_a_guess ? Verdict::bounded : Verdict::wrong;
    judgement.detail = fmt::format(
        "some scale or code differs, by what {} ulp of a scale explain.\n", kHonestUlps);
  }
  if (judgement.verdict != Verdict::bounded) judgement.arithmetic = name_of(convention);
  if (exact.empty()) judgement.detail.insert(0, fmt::format("Under {}, ", name_of(convention)));
  return judgement;
}

}  // namespace fp8check::harness
