#include "judge/judge_tensor.h"

#include <fmt/core.h>

#include "judge/diagnose.h"

namespace fp8check::harness {

Judgement judge_tensor(std::string_view name, const reference::MatrixView& expected,
                       const reference::MatrixView& actual) {
  Mismatches wrong(expected.type, expected.rows, expected.cols);
  wrong.compare(expected, actual);
  if (wrong.count() == 0) return {};
  Judgement judgement{
      Verdict::wrong,
      "",
      fmt::format("{} of {} elements of {} differ from the reference:\n{}", wrong.count(),
                  expected.rows * expected.cols, name, wrong.describe(name)),
      {wrong.map(name)}};
  diagnose_tensor(actual, wrong).attach_to(judgement);
  return judgement;
}

void combine(Judgement& all, const Judgement& one) {
  if (all.verdict != Verdict::wrong && one.verdict != Verdict::exact) {
    all.verdict = one.verdict;
    all.diagnosis = one.diagnosis;
    all.conjecture = one.conjecture;
    all.fault = one.fault;
    if (!one.arithmetic.empty()) all.arithmetic = one.arithmetic;
  }
  if (all.arithmetic.empty()) all.arithmetic = one.arithmetic;
  all.detail += one.detail;
  all.maps.insert(all.maps.end(), one.maps.begin(), one.maps.end());
  for (const Warning& warning : one.warnings) {
    if (std::ranges::count(all.warnings, warning.habit, &Warning::habit) == 0) {
      all.warnings.push_back(warning);
    }
  }
}

}  // namespace fp8check::harness
