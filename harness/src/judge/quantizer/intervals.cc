#include "judge/quantizer/intervals.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <optional>

#include "base/element_type.h"
#include "judge/diagnose.h"
#include "judge/heartbeat.h"
#include "judge/quantizer/quantized.h"

namespace fp8check::harness {
namespace {

using reference::Type;

constexpr double kF32Step = 0x1p-23;
constexpr double kDivisionError = kHonestUlps * kF32Step;
/// Fast math may flush what is smaller.
constexpr double kLeastNormal = 0x1p-125;
/// The largest floor that libraries put under an amax, which is vLLM's.
constexpr double kLargestAmaxFloor = 1.0 / 512;

enum class ScaleRule : uint8_t { scale, power_of_two, multiplier };

/// What an honest kernel may do, in every element alike.
struct Recipe {
  ScaleRule rule;
  Type narrow;
  unsigned rounded_stages;  ///< A bit for each.

  [[nodiscard]] std::string text(const Formula& formula) const {
    std::vector<const char*> stages;
    for (size_t i = 0; i < formula.stages.size(); ++i) {
      if ((rounded_stages >> i & 1) != 0) stages.push_back(formula.stages[i]);
    }
    constexpr std::array kOfRule{"", ", and scales that are powers of two", ", and multipliers"};
    return (stages.empty()
                ? "everything in f32"
                : fmt::format("{} rounded to {}", fmt::join(stages, " and "), name_of(narrow))) +
           kOfRule.at(static_cast<size_t>(rule));
  }
};

/// The simplest first.
std::vector<Recipe> recipes_for(Type input) {
  std::vector<Recipe> recipes;
  for (const ScaleRule rule : {ScaleRule::scale, ScaleRule::power_of_two, ScaleRule::multiplier}) {
    for (const unsigned stages : {0b000, 0b100, 0b010, 0b110, 0b111, 0b001, 0b011, 0b101}) {
      if (input == Type::f16 && stages != 0) recipes.push_back({rule, Type::f16, stages});
      recipes.push_back({rule, Type::bf16, stages});
    }
  }
  return recipes;
}

/// Of a magnitude. It ends at infinity if the value overflows on the way.
struct Interval {
  double low;
  double high;
};

Interval interval_of(const Factors& factors, const Recipe& recipe) {
  Interval value{1, 1};
  const std::array<double, 3> each{factors.approximate, std::abs(factors.second),
                                   std::abs(factors.third)};
  for (size_t stage = 0; stage < each.size(); ++stage) {
    const double error = stage == 0 ? factors.error : kF32Step;
    value = {value.low * each[stage] * (1 - error), value.high * each[stage] * (1 + error)};
    if (value.low < kLeastNormal) value.low = 0;
    const Type type = (recipe.rounded_stages >> stage & 1) != 0 ? recipe.narrow : Type::f32;
    if (value.high > max_of(type)) return {0, INFINITY};
    for (double* end : {&value.low, &value.high}) {
      *end = rounded_to(type, static_cast<float>(*end));
    }
  }
  return value;
}

class RowJudge {
 public:
  RowJudge(const Formula& formula, const ComputedQuantizeResult& result, const Recipe& recipe)
      : formula_(formula),
        result_(result),
        recipe_(recipe),
        factors_(result.out.cols),
        values_(result.out.cols) {}

  /// Fills the lists below, and returns how many they hold.
  int64_t count_wrong(int64_t row) {
    wrong_scales.clear();
    wrong_codes.clear();
    formula_.of_row(row, factors_);
    std::ranges::transform(factors_, values_.begin(),
                           [&](const Factors& factors) { return interval_of(factors, recipe_); });
    for (int64_t group = 0; group < result_.scales.cols; ++group) judge_group(row, group);
    return std::ssize(wrong_scales) + std::ssize(wrong_codes);
  }

  [[nodiscard]] std::string explain(int64_t row, int64_t col) {
    formula_.of_row(row, factors_);
    const Factors& factors = factors_[col];
    const double value = factors.approximate * factors.second * factors.third;
    const double scale = scale_of(row, col / result_.group_cols);
    return fmt::format("  [{},{}] is truly {:.7g}, which its scale of {:.7g} makes {:.7g}\n", row,
                       col, value, scale, value / scale);
  }

  std::vector<Mismatches::Element> wrong_scales;
  std::vector<Mismatches::Element> wrong_codes;

 private:
  [[nodiscard]] double scale_of(int64_t row, int64_t group) const {
    const double reported = result_.scales(row, group);
    return recipe_.rule == ScaleRule::multiplier ? 1 / reported : reported;
  }

  [[nodiscard]] bool is_a_scale_for(const Interval& amax, double scale) const {
    if (amax.high == 0) return scale >= 0 && std::isfinite(scale);
    const double largest = max_of(result_.out.type);
    const double low = amax.low / largest * (1 - kDivisionError);
    const double high = std::max(amax.high, kLargestAmaxFloor) / largest * (1 + kDivisionError);
    if (recipe_.rule != ScaleRule::power_of_two) return scale > 0 && low <= scale && scale <= high;
    int exponent = 0;
    return std::frexp(scale, &exponent) == 0.5 && low <= scale && scale < 2 * high;
  }

  void judge_group(int64_t row, int64_t group) {
    const Type fp8 = result_.out.type;
    const int64_t first = group * result_.group_cols;
    const int64_t end = std::min(first + result_.group_cols, result_.out.cols);
    Interval amax{0, 0};
    for (int64_t col = first; col < end; ++col) {
      amax = {std::max(amax.low, values_[col].low), std::max(amax.high, values_[col].high)};
    }
    // What follows from an overflow is the kernel's own affair.
    if (std::isinf(amax.high)) return;
    const double scale = scale_of(row, group);
    if (!is_a_scale_for(amax, scale)) {
      const auto bits = [&](double end_of_amax) {
        return encode(Type::f32, static_cast<float>(end_of_amax / max_of(fp8)));
      };
      wrong_scales.push_back(
          {row, group, result_.scales.bits(row, group), bits(amax.low), bits(amax.high)});
    }
    for (int64_t col = first; col < end; ++col) {
      const float sign = (factors_[col].second < 0) == (factors_[col].third < 0) ? 1 : -1;
      const auto code = [&](double magnitude) {
        return encode(fp8, magnitude == 0 ? 0 : sign * static_cast<float>(magnitude / scale));
      };
      uint32_t low = code(values_[col].low * (1 - kDivisionError));
      uint32_t high = code(values_[col].high * (1 + kDivisionError));
      if (sign < 0) std::swap(low, high);
      const float actual = result_.out(row, col);
      if (decode(fp8, low) <= actual && actual <= decode(fp8, high)) continue;
      wrong_codes.push_back({row, col, result_.out.bits(row, col), low, high});
    }
  }

  const Formula& formula_;
  const ComputedQuantizeResult& result_;
  Recipe recipe_;
  std::vector<Factors> factors_;
  std::vector<Interval> values_;
};

std::optional<Recipe> find_recipe(const Formula& formula, const ComputedQuantizeResult& result) {
  constexpr int64_t kParallelSize = 1 << 16;
  for (const Recipe& recipe : recipes_for(formula.input)) {
    heartbeat();
    std::atomic<bool> fits = true;
#pragma omp parallel if (result.out.rows * result.out.cols > kParallelSize)
    {
      RowJudge judge(formula, result, recipe);
#pragma omp for schedule(dynamic, 4)
      for (int64_t row = 0; row < result.out.rows; ++row) {
        if (fits && judge.count_wrong(row) > 0) fits = false;
      }
    }
    if (fits) return recipe;
  }
  return std::nullopt;
}

Recipe nearest_recipe(const Formula& formula, const ComputedQuantizeResult& result) {
  constexpr int64_t kSampledElements = 1 << 16;
  const int64_t step = reference::ceil_div(result.out.rows * result.out.cols, kSampledElements);
  const std::vector<Recipe> recipes = recipes_for(formula.input);
  std::vector<int64_t> misses;
  for (const Recipe& recipe : recipes) {
    RowJudge judge(formula, result, recipe);
    int64_t& count = misses.emplace_back();
    for (int64_t row = 0; row < result.out.rows; row += step) count += judge.count_wrong(row);
  }
  return recipes[std::ranges::min_element(misses) - misses.begin()];
}

}  // namespace

bool lies_in_the_intervals(const Formula& formula, const ComputedQuantizeResult& result) {
  return find_recipe(formula, result).has_value();
}

Judgement judge_by_intervals(const Formula& formula, const ComputedQuantizeResult& result) {
  if (result.out.rows * result.out.cols == 0) return {Verdict::bounded};
  if (const std::optional<Recipe> recipe = find_recipe(formula, result)) {
    return {Verdict::bounded, recipe->text(formula),
            fmt::format("Every scale and code is right, with {}.\n", recipe->text(formula))};
  }

  const Recipe nearest = nearest_recipe(formula, result);
  RowJudge judge(formula, result, nearest);
  Mismatches scales(Type::f32, result.scales.rows, result.scales.cols);
  Mismatches codes(result.out.type, result.out.rows, result.out.cols);
  for (int64_t row = 0; row < result.out.rows; ++row) {
    judge.count_wrong(row);
    for (const Mismatches::Element& element : judge.wrong_scales) scales.add(element);
    for (const Mismatches::Element& element : judge.wrong_codes) codes.add(element);
  }
  // A wrong scale makes wrong codes, so it says more than they do.
  const bool of_scales = scales.count() > 0;
  const Mismatches& wrong = of_scales ? scales : codes;
  const char* const name = of_scales ? "scale" : "out";
  Judgement judgement{.verdict = Verdict::wrong,
                      .detail = fmt::format(
                          "With {}, which fits best, {} of {} {} lie outside their intervals:\n{}",
                          nearest.text(formula), wrong.count(),
                          result.out.rows * (of_scales ? result.scales.cols : result.out.cols),
                          of_scales ? "scales" : "codes", wrong.describe(name)),
                      .maps = {wrong.map(name)},
                      .fault = name};
  if (!of_scales) judgement.detail += judge.explain(codes.first()[0].row, codes.first()[0].col);
  diagnose_unwritten(of_scales ? Type::f32 : result.out.type, wrong).attach_to(judgement);
  return judgement;
}

}  // namespace fp8check::harness
