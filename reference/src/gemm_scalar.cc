// One element of a GEMM in plain scalar code. The vectorised GEMM is held equal to this.
#include "factors.h"
#include "fp8check/reference/gemm.h"
#include "scheme.h"
#include "slices.h"
#include "unordered_sums.h"

namespace fp8check::reference {
namespace {

struct Element {
  const GemmProblem& problem;
  const Arithmetic& arithmetic;
  int64_t row;
  int64_t col;

  /// The instruction's own accumulator, run through the slice's values from `begin` to `end`.
  [[nodiscard]] float chain(const internal::Slice& slice, int64_t begin, int64_t end,
                            float accumulator) const {
    const InstructionRule rule = rule_of(arithmetic.instruction);
    slice.for_each_run(begin, end, internal::reach_of(rule), [&](int64_t k, int64_t length) {
      accumulator = dot_accumulate(rule, problem.a.block(row, k, 1, length),
                                   problem.b.block(col, k, 1, length), accumulator);
    });
    return accumulator;
  }

  [[nodiscard]] float add(const internal::Slice& slice, int64_t begin, int64_t end,
                          float total) const {
    if (arithmetic.promotion == 0) return chain(slice, begin, end, total);
    for (int64_t i = begin; i < end; i += arithmetic.promotion) {
      const float part = chain(slice, i, std::min(i + arithmetic.promotion, end), 0);
      const int64_t block = slice.k_at(i) / problem.block_depth;
      total = problem.block_scales && arithmetic.rescaling == Rescaling::none
                  ? internal::scale_and_add(arithmetic, part, problem.scale_a_at(row, block),
                                            problem.scale_b_at(col, block), total)
                  : total + part;
    }
    return total;
  }

  [[nodiscard]] float slice_total(int64_t index) const {
    const internal::Slice slice = internal::slice_of(arithmetic, problem.k(), index);
    float total = index == 0 ? internal::first_sum(arithmetic) : 0;
    if (index == 0 && internal::starts_from_c(problem, arithmetic)) total = (*problem.c)(row, col);
    if (!internal::is_rescaled(problem, arithmetic)) return add(slice, 0, slice.length, total);
    for (int64_t k = 0; k < slice.length; k += problem.block_depth) {
      total = add(slice, k, std::min(k + problem.block_depth, slice.length), total) *
              internal::rescaling_factor(problem, arithmetic, row, col, k / problem.block_depth);
    }
    return total;
  }

  [[nodiscard]] float with_late_c(float sum) const {
    const bool is_late = problem.c && !internal::starts_from_c(problem, arithmetic);
    return is_late ? sum + (*problem.c)(row, col) : sum;
  }

  [[nodiscard]] float sum_of(std::span<const float> totals) const {
    return with_late_c(internal::reduce(arithmetic.reduction, std::ssize(totals),
                                        [&](int64_t index) { return totals[index]; }));
  }

  /// Block scales have been applied already. The bias is left out if it is late.
  [[nodiscard]] float scaled(float sum, bool with_bias) const {
    const bool adds_bias = with_bias && problem.bias && !arithmetic.late_bias;
    return internal::scale_and_add(
        arithmetic, sum, problem.block_scales ? 1 : problem.scale_a_at(row),
        problem.block_scales ? 1 : problem.scale_b_at(col),
        adds_bias ? problem.bias_of_element(row, col) : internal::missing_bias(arithmetic));
  }

  [[nodiscard]] uint32_t stored(float result) const {
    if (const auto late = internal::late_bias_type(problem, arithmetic)) {
      result = internal::add_late_bias(internal::held_type(problem), *late, result,
                                       problem.bias_of_element(row, col));
    }
    return internal::store(problem, result, arithmetic.saturates);
  }

  /// Atomics add to a buffer of zeros. If each slice is scaled, the first one brings the bias.
  [[nodiscard]] internal::Terms terms_of(std::span<const float> totals) const {
    const bool is_narrow = arithmetic.reduction == Reduction::atomic_narrow;
    internal::Terms terms{.count = totals.size(),
                          .added_in = is_narrow ? internal::held_type(problem) : Type::f32};
    for (size_t i = 0; i < totals.size(); ++i) {
      terms.values.at(i) = arithmetic.reduction == Reduction::any_order
                               ? totals[i]
                               : internal::rounded_to(terms.added_in, scaled(totals[i], i == 0));
    }
    return terms;
  }

  [[nodiscard]] uint32_t after_atomics(float sum) const {
    sum = with_late_c(sum);
    return stored(arithmetic.reduction == Reduction::any_order ? scaled(sum, true) : sum);
  }
};

}  // namespace

uint32_t internal::finish_totals(const GemmProblem& problem, const Arithmetic& arithmetic,
                                 std::span<const float> totals, int64_t row, int64_t col) {
  const Element element{problem, arithmetic, row, col};
  return is_unordered(arithmetic.reduction)
             ? element.after_atomics(element.terms_of(totals).sum())
             : finish(problem, arithmetic, element.sum_of(totals), row, col);
}

std::vector<float> slice_totals(const GemmProblem& problem, const Arithmetic& arithmetic,
                                int64_t row, int64_t col) {
  std::vector<float> totals(internal::slice_count(arithmetic, problem.k()));
  for (int64_t index = 0; index < std::ssize(totals); ++index) {
    totals[index] = Element{problem, arithmetic, row, col}.slice_total(index);
  }
  return totals;
}

float accumulate(const GemmProblem& problem, const Arithmetic& arithmetic, int64_t row,
                 int64_t col) {
  return Element{problem, arithmetic, row, col}.sum_of(slice_totals(problem, arithmetic, row, col));
}

uint32_t finish(const GemmProblem& problem, const Arithmetic& arithmetic, float accumulated,
                int64_t row, int64_t col) {
  const Element element{problem, arithmetic, row, col};
  return element.stored(element.scaled(accumulated, true));
}

Match match_totals(const GemmProblem& problem, const Arithmetic& arithmetic,
                   std::span<const float> totals, int64_t row, int64_t col, uint32_t actual,
                   bool thorough) {
  const uint32_t in_order = internal::finish_totals(problem, arithmetic, totals, row, col);
  if (same_value(problem.out_type, in_order, actual)) return Match::yes;
  if (!is_unordered(arithmetic.reduction) || totals.size() <= 2) return Match::no;
  const Element element{problem, arithmetic, row, col};
  const internal::Goal goal{problem.out_type, actual,
                            [&](float sum) { return element.after_atomics(sum); }};
  return internal::some_order_reaches(element.terms_of(totals), goal, thorough);
}

uint32_t gemm_element(const GemmProblem& problem, const Arithmetic& arithmetic, int64_t row,
                      int64_t col) {
  return internal::finish_totals(problem, arithmetic, slice_totals(problem, arithmetic, row, col),
                                 row, col);
}

}  // namespace fp8check::reference
