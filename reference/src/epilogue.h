// Scales, bias and cast for a tile of the output. scheme.h has the same for one element.
#pragma once

#include "floats.h"
#include "fp8check/reference/gemm.h"

namespace fp8check::reference::internal {

// Large enough that decoding the operands is a small share of the work, and fits the L2 cache.
inline constexpr int64_t kTileRows = 256;
inline constexpr int64_t kTileCols = 256;
static_assert(kTileCols % kBlock == 0);

/// Of the tile that starts at (row, col).
struct Epilogue {
  const GemmProblem& problem;
  const Arithmetic& arithmetic;
  int64_t row;
  int64_t col;

  /// Promotes `part`, a sum within block `k_block` of K, under that block's scales.
  void add_scaled(const Floats& part, int64_t k_block, Floats& total) const;

  /// Takes a rescaled sum from the end of block `k_block` of K to the start of the next.
  void rescale(int64_t k_block, Floats& sum) const;

  /// Applies tensor or row scales and the bias, and casts the tile into `out`.
  void finish(Floats sum, Matrix& out) const;
};

}  // namespace fp8check::reference::internal
