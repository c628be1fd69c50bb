// The habits of a GEMM that earn a warning.
#pragma once

#include "judge/product.h"
#include "model/outcome.h"

namespace fp8check::harness {

/// For a result that is exact under `arithmetic`. A habit counts only where it changed the result,
/// and no Arithmetic without it explains the same bits.
Judgement judge_habits(const ProductResult& result, const Arithmetic& arithmetic,
                       Promotion promotion);

}  // namespace fp8check::harness
