// The whole GEMM, a tile of the output at a time. It follows gemm_scalar.cc step for step.
#include "fp8check/reference/gemm.h"

#include <stdexcept>

#include "epilogue.h"
#include "factors.h"
#include "panels.h"
#include "scheme.h"
#include "slices.h"

namespace fp8check::reference {
namespace {

using internal::kTileCols;
using internal::kTileRows;
using internal::Slice;
using Accumulators = internal::Floats;

/// A thorough search that fails is slow, and a tile with this many misses is wrong in any case.
constexpr int64_t kThoroughMisses = 8;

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

  /// Without `actual`, unordered slices are added in the order of K.
  void compute(const MatrixView* actual, Matrix& out) const {
    if (is_unordered(arithmetic_.reduction)) return compute_unordered(actual, out);
    Accumulators sum = internal::reduce(arithmetic_.reduction, slice_count(),
                                        [&](int64_t index) { return slice_total(index); });
    if (problem_.c && !internal::starts_from_c(problem_, arithmetic_)) sum += c();
    epilogue().finish(std::move(sum), out);
  }

 private:
  [[nodiscard]] internal::Epilogue epilogue() const {
    return {problem_, arithmetic_, row0_, col0_};
  }
  [[nodiscard]] int64_t slice_count() const {
    return internal::slice_count(arithmetic_, problem_.k());
  }
  [[nodiscard]] Accumulators c() const {
    return internal::widen(problem_.c->block(row0_, col0_, rows_, cols_));
  }

  void compute_unordered(const MatrixView* actual, Matrix& out) const {
    std::vector<Accumulators> slices;
    slices.reserve(slice_count());
    for (int64_t index = 0; index < slice_count(); ++index) slices.push_back(slice_total(index));
    std::vector<float> totals(slices.size());
    int64_t misses = 0;
    for (int64_t i = 0; i < rows_; ++i) {
      for (int64_t j = 0; j < cols_; ++j) {
        for (size_t index = 0; index < slices.size(); ++index) totals[index] = slices[index](i, j);
        const int64_t row = row0_ + i;
        const int64_t col = col0_ + j;
        const Match match = actual == nullptr
                                ? Match::no
                                : match_totals(problem_, arithmetic_, totals, row, col,
                                               actual->bits(row, col), misses < kThoroughMisses);
        misses += match == Match::yes ? 0 : 1;
        out.set_bits(row, col,
                     match == Match::yes
                         ? actual->bits(row, col)
                         : internal::finish_totals(problem_, arithmetic_, totals, row, col));
      }
    }
  }

  void chain(const Slice& slice, int64_t begin, int64_t end, Accumulators& accumulators) const {
    const InstructionRule rule = rule_of(arithmetic_.instruction);
    slice.for_each_run(begin, end, internal::reach_of(rule), [&](int64_t k, int64_t length) {
      multiply_accumulate(rule, problem_.a.block(row0_, k, rows_, length),
                          problem_.b.block(col0_, k, cols_, length), accumulators.data(), cols_,
                          simd_);
    });
  }

  void add(const Slice& slice, int64_t begin, int64_t end, Accumulators& total) const {
    if (arithmetic_.promotion == 0) return chain(slice, begin, end, total);
    Accumulators part(rows_, cols_);
    for (int64_t i = begin; i < end; i += arithmetic_.promotion) {
      part.setZero();
      chain(slice, i, std::min(i + arithmetic_.promotion, end), part);
      if (problem_.block_scales && arithmetic_.rescaling == Rescaling::none) {
        epilogue().add_scaled(part, slice.k_at(i) / problem_.block_depth, total);
      } else {
        total += part;
      }
    }
  }

  [[nodiscard]] Accumulators slice_total(int64_t index) const {
    const Slice slice = internal::slice_of(arithmetic_, problem_.k(), index);
    Accumulators total =
        Accumulators::Constant(rows_, cols_, index == 0 ? internal::first_sum(arithmetic_) : 0);
    if (index == 0 && internal::starts_from_c(problem_, arithmetic_)) total = c();
    if (!internal::is_rescaled(problem_, arithmetic_)) {
      add(slice, 0, slice.length, total);
      return total;
    }
    for (int64_t k = 0; k < slice.length; k += problem_.block_depth) {
      add(slice, k, std::min(k + problem_.block_depth, slice.length), total);
      epilogue().rescale(k / problem_.block_depth, total);
    }
    return total;
  }

  const GemmProblem& problem_;
  const Arithmetic& arithmetic_;
  Simd simd_;
  int64_t row0_;
  int64_t col0_;
  int64_t rows_;
  int64_t cols_;
};

Matrix compute(const GemmProblem& problem, const Arithmetic& arithmetic, const MatrixView* actual,
               Simd simd) {
  // Whatever can throw does so here, since an exception cannot leave a parallel loop.
  validate(problem, arithmetic);
  internal::panel_kernel(simd);

  Matrix out(problem.out_type, problem.m(), problem.n());
  const int64_t across = ceil_div(problem.n(), kTileCols);
  const int64_t tiles = ceil_div(problem.m(), kTileRows) * across;
#pragma omp parallel for schedule(dynamic) if (tiles > 1)
  for (int64_t tile = 0; tile < tiles; ++tile) {
    Tile(problem, arithmetic, simd, tile / across * kTileRows, tile % across * kTileCols)
        .compute(actual, out);
  }
  return out;
}

}  // namespace

Matrix gemm(const GemmProblem& problem, const Arithmetic& arithmetic, Simd simd) {
  return compute(problem, arithmetic, nullptr, simd);
}

Matrix gemm_nearest(const GemmProblem& problem, const Arithmetic& arithmetic,
                    const MatrixView& actual, Simd simd) {
  if (actual.type != problem.out_type || actual.rows != problem.m() || actual.cols != problem.n()) {
    throw std::invalid_argument("actual must have the output's type and shape");
  }
  return compute(problem, arithmetic, &actual, simd);
}

}  // namespace fp8check::reference
