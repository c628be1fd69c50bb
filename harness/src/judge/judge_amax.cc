#include "judge/judge_amax.h"

#include <fmt/core.h>

#include <cmath>

#include "judge/diagnose.h"
#include "judge/judge_tensor.h"

namespace fp8check::harness {
namespace {

/// Empty unless just one mistake gives the value in the slot.
Diagnosis diagnose_amax(std::string_view name, const AmaxResult& result) {
  float largest_value = 0;
  float largest_finite = 0;
  for (int64_t row = 0; row < result.x.rows; ++row) {
    for (int64_t col = 0; col < result.x.cols; ++col) {
      const float value = result.x(row, col);
      largest_value = std::fmax(largest_value, value);
      if (std::isfinite(value)) largest_finite = std::max(largest_finite, std::abs(value));
    }
  }
  const float start = result.earlier.value_or(0);
  const std::array<std::pair<float, std::string>, 4> mistakes{
      {{std::max(largest_value, start), kSignedAmax},
       {std::max(largest_finite, start), "Its amax skips Inf."},
       {result.of_x, "It ignores amax=accumulate: the result is the amax of this call alone."},
       {start,
        fmt::format("It measures nothing: the amax of its input was never written to {}.", name)}}};
  Diagnosis found;
  for (const auto& [value, text] : mistakes) {
    if (value != result.slot(0, 0)) continue;
    if (found) return {};
    found = {text, text};
  }
  return found;
}

}  // namespace

Judgement judge_amax(std::string_view name, const AmaxResult& result) {
  const float right = std::max(result.of_x, result.earlier.value_or(0));
  Judgement judgement = judge_tensor(name, reference::Matrix::scalar(right), result.slot);
  if (judgement.verdict == Verdict::wrong && judgement.diagnosis.empty())
    diagnose_amax(name, result).attach_to(judgement);
  return judgement;
}

}  // namespace fp8check::harness
