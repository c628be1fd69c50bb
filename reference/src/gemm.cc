// The whole GEMM, a tile of the output at a time. It follows gemm_scalar.cc step for step.
#include "fp8check/reference/gemm.h"

#include "factors.h"
#include "fp8check/reference/eigen.h"
#include "panels.h"
#include "scheme.h"

namespace fp8check::reference {
namespace {

// Large enough that decoding the operands is a small share of the work, and fits the L2 cache.
constexpr int64_t kTileRows = 256;
constexpr int64_t kTileCols = 256;

using Accumulators = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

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
    if (problem_.c) sum = values_of(problem_.c->block(row0_, col0_, rows_, cols_));
    const int64_t length = arithmetic_.slice_length(problem_.k());
    slice(0, std::min(length, problem_.k()), sum);
    for (int64_t k = length; k < problem_.k(); k += length) {
      Accumulators total = Accumulators::Zero(rows_, cols_);
      slice(k, std::min(k + length, problem_.k()), total);
      sum += total;
    }
    store(sum, out);
  }

 private:
  void store(const Accumulators& sum, Matrix& out) const {
    Eigen::ArrayXf scale_b(cols_);
    Eigen::ArrayXf bias(cols_);
    for (int64_t j = 0; j < cols_; ++j) {
      scale_b[j] = internal::final_scale_b(problem_, col0_ + j);
      bias[j] = internal::final_bias(problem_, arithmetic_, col0_ + j);
    }
    for (int64_t i = 0; i < rows_; ++i) {
      const float scale_a = internal::final_scale_a(problem_, row0_ + i);
      for (int64_t j = 0; j < cols_; ++j) {
        const float result =
            internal::scale_and_add(arithmetic_, sum(i, j), scale_a, scale_b[j], bias[j]);
        out.set_bits(row0_ + i, col0_ + j, internal::store(problem_, result));
      }
    }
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
        add_scaled(part, k / kBlock, total);
      } else {
        total += part;
      }
    }
  }

  void add_scaled(const Accumulators& part, int64_t k_block, Accumulators& total) const {
    static_assert(kTileCols % kBlock == 0);
    for (int64_t first = 0; first < cols_; first += kBlock) {
      const float scale_b = problem_.scale_b_at(col0_ + first, k_block);
      for (int64_t i = 0; i < rows_; ++i) {
        const float scale_a = problem_.scale_a_at(row0_ + i, k_block);
        for (int64_t j = first; j < std::min(first + kBlock, cols_); ++j) {
          total(i, j) =
              internal::scale_and_add(arithmetic_, part(i, j), scale_a, scale_b, total(i, j));
        }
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
