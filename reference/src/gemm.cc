// The whole GEMM, a tile of the output at a time. It follows gemm_scalar.cc step for step.
#include "fp8check/reference/gemm.h"

#include "epilogue.h"
#include "factors.h"
#include "panels.h"
#include "scheme.h"

namespace fp8check::reference {
namespace {

using internal::kTileCols;
using internal::kTileRows;
using Accumulators = internal::Floats;

class Tile {
 public:
  Tile(const GemmProblem& problem, const Arithmetic& arithmetic, Simd simd, int64_t row0,
       int64_t col0)
      : problem_(problem),
        arithmetic_(arithmetic),
        simd_(simd),
        row0_(row0),
        col0_(col0),
        rows_(std::min(kTileRows, problem.m() - row0)),
        cols_(std::min(kTileCols, problem.n() - col0)) {}

  void compute(Matrix& out) const {
    Accumulators sum = Accumulators::Constant(rows_, cols_, internal::first_sum(arithmetic_));
    if (problem_.c) sum = internal::widen(problem_.c->block(row0_, col0_, rows_, cols_));
    const int64_t length = arithmetic_.slice_length(problem_.k());
    slice(0, std::min(length, problem_.k()), sum);
    for (int64_t k = length; k < problem_.k(); k += length) {
      Accumulators total = Accumulators::Zero(rows_, cols_);
      slice(k, std::min(k + length, problem_.k()), total);
      sum += total;
    }
    epilogue().finish(std::move(sum), out);
  }

 private:
  [[nodiscard]] internal::Epilogue epilogue() const {
    return {problem_, arithmetic_, row0_, col0_};
  }

  void chain(int64_t begin, int64_t end, Accumulators& accumulators) const {
    const int64_t reach = internal::reach_of(rule_of(arithmetic_.instruction));
    for (int64_t k = begin; k < end; k += reach) {
      const int64_t length = std::min(reach, end - k);
      multiply_accumulate(
          rule_of(arithmetic_.instruction), problem_.a.block(row0_, k, rows_, length),
          problem_.b.block(col0_, k, cols_, length), accumulators.data(), cols_, simd_);
    }
  }

  void slice(int64_t begin, int64_t end, Accumulators& total) const {
    if (arithmetic_.promotion == 0) return chain(begin, end, total);
    Accumulators part(rows_, cols_);
    for (int64_t k = begin; k < end; k += arithmetic_.promotion) {
      part.setZero();
      chain(k, std::min(k + arithmetic_.promotion, end), part);
      if (problem_.block_scales) {
        epilogue().add_scaled(part, k / kBlock, total);
      } else {
        total += part;
      }
    }
  }

  const GemmProblem& problem_;
  const Arithmetic& arithmetic_;
  Simd simd_;
  int64_t row0_;
  int64_t col0_;
  int64_t rows_;
  int64_t cols_;
};

}  // namespace

Matrix gemm(const GemmProblem& problem, const Arithmetic& arithmetic, Simd simd) {
  // Whatever can throw does so here, since an exception cannot leave a parallel loop.
  validate(problem, arithmetic);
  internal::panel_kernel(simd);

  Matrix out(problem.out_type, problem.m(), problem.n());
  const int64_t across = ceil_div(problem.n(), kTileCols);
  const int64_t tiles = ceil_div(problem.m(), kTileRows) * across;
#pragma omp parallel for schedule(dynamic) if (tiles > 1)
  for (int64_t tile = 0; tile < tiles; ++tile) {
    Tile(problem, arithmetic, simd, tile / across * kTileRows, tile % across * kTileCols)
        .compute(out);
  }
  return out;
}

}  // namespace fp8check::reference
