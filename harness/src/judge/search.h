// Finds the Arithmetic that explains a result, from its numbers alone.
#pragma once

#include <functional>
#include <limits>
#include <optional>

#include "judge/mismatches.h"
#include "judge/product.h"

namespace fp8check::harness {

/// The elements that differ from the reference. It may stop early once it has found `enough`.
Mismatches mismatches_under(const ProductResult& result, const Arithmetic& arithmetic,
                            int64_t enough = std::numeric_limits<int64_t>::max());

struct ArithmeticFit {
  Arithmetic arithmetic;
  Mismatches rest;  ///< What it does not explain.
};

using ArithmeticFilter = std::function<bool(const Arithmetic&)>;

/// The simplest Arithmetic that explains every element, of those that `allows`, if it is set.
std::optional<Arithmetic> find_exact_arithmetic(const ProductResult& result,
                                                const ArithmeticFilter& allows = {});

/// Of the common ones, that which explains the most. Nothing if none explains three quarters of a
/// sample.
std::optional<ArithmeticFit> find_nearest_arithmetic(const ProductResult& result);

}  // namespace fp8check::harness
