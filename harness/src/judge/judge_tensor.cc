#include "judge/judge_tensor.h"

#include <fmt/core.h>

#include "judge/diagnose.h"

namespace fp8check::harness {

Judgement judge_tensor(std::string_view name, const reference::MatrixView& expected,
                       const reference::MatrixView& actual) {
  Mismatches wrong(expected.type, expected.rows, expected.cols);
  wrong.compare(expected, actual);
  if (wrong.count() == 0) return {};
  return {Verdict::wrong,
          "",
          fmt::format("{} of {} elements of {} differ from the reference:\n{}", wrong.count(),
                      expected.rows * expected.cols, name, wrong.describe(name)),
          {wrong.map(name)},
          diagnose_tensor(actual, wrong)};
}

void combine(Judgement& all, const Judgement& one) {
  if (all.verdict != Verdict::wrong && one.verdict != Verdict::exact) {
    all.verdict = one.verdict;
    all.diagnosis = one.diagnosis;
    if (!one.arithmetic.empty()) all.arithmetic = one.arithmetic;
  }
  if (all.arithmetic.empty()) all.arithmetic = one.arithmetic;
  all.detail += one.detail;
  all.maps.insert(all.maps.end(), one.maps.begin(), one.maps.end());
}

}  // namespace fp8check::harness
