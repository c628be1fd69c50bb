// Arithmetic is done on F32 arrays. These move a piece of a matrix of any type into one, and back.
#pragma once

#include "fp8check/reference/eigen.h"

namespace fp8check::reference::internal {

using Floats = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Below this many elements, starting threads costs more than they save.
inline constexpr int64_t kParallelSize = 1 << 18;

/// The view's values, exactly.
Floats widen(const MatrixView& view);

/// Casts `values` to the type of `out`, into its block that starts at (row, col).
void narrow(const Eigen::Ref<const Floats>& values, Overflow overflow, Matrix& out, int64_t row = 0,
            int64_t col = 0);

/// What a GPU's store does.
constexpr Overflow overflow_of(Type type) {
  return is_fp8(type) ? Overflow::saturate : Overflow::ieee;
}

}  // namespace fp8check::reference::internal
