// Holds a result's error to a small multiple of the coarsest honest arithmetic's on the same data.
// docs/error-bound.md says why the proven bound is not enough.
#pragma once

#include "judge/mismatches.h"
#include "judge/product.h"

namespace fp8check::harness {

struct Closeness {
  bool is_close = true;
  std::string text;  ///< The error and its yardstick, over the whole output and in the worst tile.
  Mismatches far;    ///< The elements that stand out in the tiles that do.
  /// For each element, row-major, whether it is known to be inside the proven bound.
  std::vector<bool> is_inside;
};

Closeness measure_closeness(const ProductResult& result);

}  // namespace fp8check::harness
