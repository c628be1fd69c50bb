#include "check/judge_tensor.h"

#include <fmt/core.h>

#include "check/mismatches.h"

namespace fp8check::harness {

Judgement judge_tensor(std::string_view name, const reference::MatrixView& expected,
                       const reference::MatrixView& actual) {
  Mismatches wrong(expected.type, expected.rows, expected.cols);
  wrong.compare(expected, actual);
  if (wrong.count() == 0) return {};
  return {Verdict::wrong, "",
          fmt::format("{} of {} elements of {} differ from the reference:\n{}", wrong.count(),
                      expected.rows * expected.cols, name, wrong.describe(name))};
}

void combine(Judgement& all, const Judgement& one) {
  std::string detail = all.detail + one.detail;
  const std::string arithmetic = all.arithmetic.empty() ? one.arithmetic : all.arithmetic;
  const bool worse = all.verdict != Verdict::wrong && one.verdict != Verdict::exact;
  if (worse) all = one;
  if (all.arithmetic.empty()) all.arithmetic = arithmetic;
  all.detail = std::move(detail);
}

}  // namespace fp8check::harness
