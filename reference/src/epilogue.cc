#include "epilogue.h"

#include <cmath>

#include "scheme.h"

namespace fp8check::reference::internal {
namespace {

// Sized for a tile, so that they live on the stack.
using FloatColumn = Eigen::Array<float, Eigen::Dynamic, 1, Eigen::ColMajor, kTileRows, 1>;
using FloatRow = Eigen::Array<float, 1, Eigen::Dynamic, Eigen::RowMajor, 1, kTileCols>;
static_assert(kTileCols <= kTileRows, "a row is read as a column");

struct FusedMultiplyAdd {
  float operator()(float x, float scale, float addend) const { return std::fma(x, scale, addend); }
};

/// Eigen has no fused multiply-add that rounds once on every CPU.
template <class X, class Scale, class Addend>
auto fused(const X& x, const Scale& scale, const Addend& addend) {
  return Eigen::CwiseTernaryOp<FusedMultiplyAdd, const X, const Scale, const Addend>(x, scale,
                                                                                     addend);
}

/// result = x * scale_a * scale_b + addend, rounded as the Arithmetic says. Each element depends
/// only on its own place, so `result` may be `x` or `addend`.
template <class Addend>
void scale_and_add(const Arithmetic& arithmetic, const Floats& x, const FloatColumn& scale_a,
                   const FloatRow& scale_b, const Addend& addend, Floats& result) {
  const auto multiply_add = [&](const auto& scaled, const auto& last_scale) {
    if (arithmetic.fused) {
      result = fused(scaled, last_scale, addend);
    } else {
      result = scaled * last_scale + addend;
    }
  };
  const auto a = scale_a.rowwise().replicate(x.cols());
  const auto b = scale_b.colwise().replicate(x.rows());
  switch (arithmetic.scale_order) {
    case ScaleOrder::product: return multiply_add(x, a * b);
    case ScaleOrder::b_then_a: return multiply_add(x * b, a);
    case ScaleOrder::a_then_b: return multiply_add(x * a, b);
  }
}

/// Entries from `first` of a view that is one column.
FloatColumn segment_of(const MatrixView& column, int64_t first, int64_t count) {
  return widen(column.select_rows(first, count)).col(0);
}

/// The scale of each of an operand's rows from `first`. Block scales have been applied already.
FloatColumn final_scales(const GemmProblem& problem, const std::optional<MatrixView>& scales,
                         int64_t first, int64_t count) {
  if (problem.block_scales || !scales) return FloatColumn::Ones(count);
  if (scales->rows == 1) return FloatColumn::Constant(count, (*scales)(0, 0));
  return segment_of(*scales, first, count);
}

/// For a tile of this size, from (row, col) on.
Floats final_biases(const GemmProblem& problem, int64_t row, int64_t col, const Floats& tile) {
  const MatrixView by_rows = problem.bias->transposed();
  Floats bias =
      by_rows.rows == 1
          ? Floats(widen(by_rows.block(0, col, 1, tile.cols())).colwise().replicate(tile.rows()))
          : widen(by_rows.block(row, col, tile.rows(), tile.cols()));
  if (is_fp8(by_rows.type)) bias *= problem.bias_scale;
  return bias;
}

}  // namespace

void Epilogue::add_scaled(const Floats& part, int64_t k_block, Floats& total) const {
  const int64_t width = problem.block_width;
  const Floats of_blocks =
      widen(problem.scale_b->block(col / width, k_block, ceil_div(part.cols(), width), 1));
  const FloatRow scale_b = FloatRow::NullaryExpr(
      part.cols(), [&](Eigen::Index column) { return of_blocks(column / width, 0); });
  const FloatColumn scale_a =
      segment_of(problem.scale_a->block(0, k_block, problem.m(), 1), row, part.rows());
  scale_and_add(arithmetic, part, scale_a, scale_b, total, total);
}

void Epilogue::rescale(int64_t k_block, Floats& sum) const {
  for (int64_t first = 0; first < sum.cols(); first += problem.block_width) {
    const FloatColumn factors = FloatColumn::NullaryExpr(sum.rows(), [&](Eigen::Index i) {
      return rescaling_factor(problem, arithmetic, row + i, col + first, k_block);
    });
    sum.middleCols(first, std::min(problem.block_width, sum.cols() - first)).colwise() *= factors;
  }
}

void Epilogue::finish(Floats sum, Matrix& out) const {
  const FloatColumn scale_a = final_scales(problem, problem.scale_a, row, sum.rows());
  const FloatRow scale_b = final_scales(problem, problem.scale_b, col, sum.cols());
  const std::optional<Type> late = late_bias_type(problem, arithmetic);
  const Floats early =
      problem.bias && !late
          ? final_biases(problem, row, col, sum)
          : Floats::Constant(sum.rows(), sum.cols(), missing_bias(arithmetic)).eval();
  scale_and_add(arithmetic, sum, scale_a, scale_b, early, sum);
  if (late) {
    sum = sum.binaryExpr(final_biases(problem, row, col, sum), [&](float result, float addend) {
      return add_late_bias(held_type(problem), *late, result, addend);
    });
  }
  if (is_fp8(problem.out_type)) sum *= problem.out_scale;
  narrow(sum, arithmetic.saturates ? overflow_of(problem.out_type) : Overflow::ieee, out, row, col);
}

}  // namespace fp8check::reference::internal
