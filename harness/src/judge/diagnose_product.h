// Why a matrix product is wrong. A cause is named only if it gives the wrong values themselves.
#pragma once

#include <optional>

#include "judge/diagnose.h"
#include "judge/product.h"

namespace fp8check::harness {

Diagnosis diagnose_product(const ProductResult& result, const Mismatches& wrong,
                           const std::optional<Arithmetic>& declared = {});

/// The causes that round at the wrong place or in the wrong way. `suspects` may be empty.
Diagnosis diagnose_rounding(const ProductResult& result, const Mismatches& suspects,
                            const std::optional<Arithmetic>& declared = {});

/// For a result that is exact under `found`, and differs from `declared` in `rest`.
Diagnosis diagnose_other_arithmetic(const Arithmetic& declared, const Arithmetic& found,
                                    const Mismatches& rest);

}  // namespace fp8check::harness
