#include "ops/batched_gemm/judge.h"

#include <fmt/core.h>

#include "judge/judge_product.h"

namespace fp8check::harness {

Judgement judge_batch(const ProductResult& batch, const std::optional<Arithmetic>& declared,
                      Promotion promotion) {
  const auto judge = [&](const ProductResult& result) {
    return declared ? judge_declared(result, *declared, promotion)
                    : judge_undeclared(result, promotion);
  };
  Judgement whole = judge(batch);
  if (whole.verdict != Verdict::wrong || !whole.fault.empty() || batch.batch == 1) return whole;

  // The first wrong item is diagnosed as a GEMM, unless another item's scales give its very bits.
  for (int64_t index = 0; index < batch.batch; ++index) {
    ProductResult item = batch.item(index);
    const Judgement alone = judge(item);
    if (alone.verdict != Verdict::wrong) continue;
    item.problem.scale_a = batch.problem.scale_a;
    item.problem.scale_b = batch.problem.scale_b;
    if (index > 0 && judge(item).verdict == Verdict::exact) {
      whole.diagnosis = fmt::format("Item {} is computed with the scales of item 0.", index);
      whole.conjecture.clear();
    } else if (!alone.diagnosis.empty()) {
      whole.diagnosis = fmt::format("In item {}: {}", index, alone.diagnosis);
      whole.conjecture = alone.conjecture;
    }
    break;
  }
  return whole;
}

}  // namespace fp8check::harness
