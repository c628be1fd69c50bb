// What the pattern of a failure suggests, in a line. Empty if it suggests nothing.
#pragma once

#include <functional>

#include "judge/mismatches.h"
#include "judge/product.h"
#include "model/case.h"

namespace fp8check::harness {

std::string diagnose_gemm(const GemmResult& result, const Mismatches& wrong);
std::string diagnose_tensor(const MatrixView& actual, const Mismatches& wrong);

/// For a failure whose numbers say nothing, such as a crash: does it go once K, or the length of a
/// row, is whole tiles? `passes` runs a case.
std::string diagnose_tail(const Case& failing, const std::function<bool(const Case&)>& passes);

}  // namespace fp8check::harness
