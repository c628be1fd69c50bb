#pragma once

#include "judge/product.h"
#include "model/verdict.h"

namespace fp8check::harness {

/// One Arithmetic must explain every item: the declared one, or else one that is found.
Judgement judge_batch(const ProductResult& batch, const std::optional<Arithmetic>& declared);

}  // namespace fp8check::harness
