// The verdict on a matrix product.
#pragma once

#include "judge/product.h"
#include "model/outcome.h"

namespace fp8check::harness {

/// Exact under `declared`, or wrong.
Judgement judge_declared(const ProductResult& result, const Arithmetic& declared,
                         Promotion promotion = Promotion::advised);

/// Exact under the simplest Arithmetic that fits. If none does, it is bounded if it is close to the
/// exact product and inside the proven bound, and otherwise wrong.
Judgement judge_undeclared(const ProductResult& result, Promotion promotion = Promotion::advised);

/// Whether an Arithmetic that explains every element is still no evidence: many narrow slices can
/// reach nearly any result that is a few last bits off.
bool fits_by_chance(const Arithmetic& found, const ProductResult& result);

/// The verdict on a corner alone, which is quick.
Verdict glance_at(const ProductResult& result);

/// For an operation's judge: the output `name`, under its Arithmetic in `rules` or else by search.
Judgement judge_product(const std::string& name, const GemmProblem& problem,
                        const CallResult& result, const Rules& rules);

}  // namespace fp8check::harness
