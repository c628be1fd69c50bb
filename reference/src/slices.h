// How an Arithmetic cuts K into slices, and adds their totals.
#pragma once

#include "fp8check/reference/gemm.h"

namespace fp8check::reference::internal {

/// Runs of K at a fixed distance from each other. Its own values are counted from zero.
struct Slice {
  int64_t first;
  int64_t run;
  int64_t period;
  int64_t length;

  [[nodiscard]] int64_t k_at(int64_t i) const { return first + i / run * period + i % run; }

  /// Calls `visit(k, count)` on consecutive values of K, at most `most` at a time, for its own
  /// values from `begin` to `end`.
  template <class Visit>
  void for_each_run(int64_t begin, int64_t end, int64_t most, Visit visit) const {
    for (int64_t i = begin; i < end;) {
      const int64_t count = std::min({most, end - i, run - i % run});
      visit(k_at(i), count);
      i += count;
    }
  }
};

/// Those that hold some of K, and one at least.
inline int64_t slice_count(const Arithmetic& arithmetic, int64_t k) {
  if (k == 0) return 1;
  if (arithmetic.interleave == 0) return ceil_div(k, arithmetic.slice_length(k));
  return std::min(arithmetic.slices, ceil_div(k, arithmetic.interleave));
}

inline Slice slice_of(const Arithmetic& arithmetic, int64_t k, int64_t index) {
  const int64_t run = arithmetic.interleave != 0 ? arithmetic.interleave
                                                 : std::max<int64_t>(arithmetic.slice_length(k), 1);
  const int64_t period = run * slice_count(arithmetic, k);
  const int64_t first = index * run;
  return {first, run, period, k / period * run + std::clamp<int64_t>(k % period - first, 0, run)};
}

/// Adds `total_of(0)` to `total_of(count - 1)`, which are numbers or whole tiles.
template <class TotalOf>
auto reduce(Reduction reduction, int64_t count, TotalOf total_of) {
  const bool in_pairs = reduction == Reduction::pairwise && count > 1;
  auto sum = total_of(in_pairs ? count - 1 : 0);
  if (!in_pairs) {
    for (int64_t i = 1; i < count; ++i) sum += total_of(i);
    return sum;
  }
  const int64_t half = ceil_div(count, 2);
  for (int64_t i = 0; i < half; ++i) {
    auto pair = total_of(i);
    if (i + half < count - 1) pair += total_of(i + half);
    sum += pair;
  }
  return sum;
}

/// The bits of an element from its slices' totals. If their order is open, it is that of K.
uint32_t finish_totals(const GemmProblem& problem, const Arithmetic& arithmetic,
                       std::span<const float> totals, int64_t row, int64_t col);

}  // namespace fp8check::reference::internal
