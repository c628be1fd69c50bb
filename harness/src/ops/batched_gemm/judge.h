#pragma once

#include "judge/product.h"
#include "model/outcome.h"

namespace fp8check::harness {

/// One Arithmetic must explain every item: the declared one, or else one that is found.
Judgement judge_batch(const ProductResult& batch, const std::optional<Arithmetic>& declared,
                      Promotion promotion = Promotion::advised);

}  // namespace fp8check::harness
