// What the pattern of a failure suggests, in a line. Empty if it suggests nothing.
#pragma once

#include "judge/mismatches.h"
#include "judge/product.h"

namespace fp8check::harness {

std::string diagnose_product(const ProductResult& result, const Mismatches& wrong);
std::string diagnose_tensor(const MatrixView& actual, const Mismatches& wrong);

}  // namespace fp8check::harness
