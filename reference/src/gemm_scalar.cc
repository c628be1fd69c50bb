// One element of a GEMM in plain scalar code. The vectorised GEMM is held equal to this.
#include "factors.h"
#include "fp8check/reference/gemm.h"
#include "scheme.h"

namespace fp8check::reference {

float accumulate(const GemmProblem& problem, const Arithmetic& arithmetic, int64_t row,
                 int64_t col) {
  const InstructionRule rule = rule_of(arithmetic.instruction);

  // The instruction's own accumulator, run through [begin, end) of K.
  const auto chain = [&](int64_t begin, int64_t end, float accumulator) {
    for (int64_t k = begin; k < end; k += internal::reach_of(rule)) {
      const int64_t length = std::min(internal::reach_of(rule), end - k);
      accumulator = dot_accumulate(rule, problem.a.block(row, k, 1, length),
                                   problem.b.block(col, k, 1, length), accumulator);
    }
    return accumulator;
  };

  const auto slice = [&](int64_t begin, int64_t end, float total) {
    if (arithmetic.promotion == 0) return chain(begin, end, total);
    for (int64_t k = begin; k < end; k += arithmetic.promotion) {
      const float part = chain(k, std::min(k + arithmetic.promotion, end), 0);
      total = problem.block_scales
                  ? internal::scale_and_add(arithmetic, part, problem.scale_a_at(row, k / kBlock),
                                            problem.scale_b_at(col, k / kBlock), total)
                  : total + part;
    }
    return total;
  };

  const int64_t length = arithmetic.slice_length(problem.k());
  float sum = slice(0, std::min(length, problem.k()),
                    problem.c ? (*problem.c)(row, col) : internal::first_sum(arithmetic));
  for (int64_t k = length; k < problem.k(); k += length) {
    sum += slice(k, std::min(k + length, problem.k()), 0);
  }
  return sum;
}

uint32_t finish(const GemmProblem& problem, const Arithmetic& arithmetic, float accumulated,
                int64_t row, int64_t col) {
  // Block scales have been applied already.
  const float scale_a = problem.block_scales ? 1 : problem.scale_a_at(row);
  const float scale_b = problem.block_scales ? 1 : problem.scale_b_at(col);
  const float bias = problem.bias ? problem.bias_at(col) : internal::missing_bias(arithmetic);
  return internal::store(problem,
                         internal::scale_and_add(arithmetic, accumulated, scale_a, scale_b, bias));
}

uint32_t gemm_element(const GemmProblem& problem, const Arithmetic& arithmetic, int64_t row,
                      int64_t col) {
  return finish(problem, arithmetic, accumulate(problem, arithmetic, row, col), row, col);
}

}  // namespace fp8check::reference
