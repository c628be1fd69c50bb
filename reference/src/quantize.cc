#include "fp8check/reference/quantize.h"

#include <cmath>
#include <stdexcept>

#include "fp8check/reference/arithmetic.h"
#include "fp8check/reference/eigen.h"

namespace fp8check::reference {
namespace {

/// Below this many elements, starting threads costs more than they save.
constexpr int64_t kParallelSize = 1 << 18;
constexpr float kMinScale = 1e-12F;

/// Quantizes with one scale for each `group_rows` x `group_cols` elements.
Matrix quantize_groups(const MatrixView& x, Type fp8, const Matrix& scales, int64_t group_rows,
                       int64_t group_cols) {
  if (!is_fp8(fp8)) throw std::invalid_argument("the quantized type must be E4M3 or E5M2");
  Matrix out(fp8, x.rows, x.cols);
#pragma omp parallel for if (x.rows * x.cols > kParallelSize)
  for (int64_t row = 0; row < x.rows; ++row) {
    for (int64_t first = 0; first < x.cols; first += group_cols) {
      const float reciprocal = 1 / scales(row / group_rows, first / group_cols);
      for (int64_t col = first; col < std::min(first + group_cols, x.cols); ++col) {
        out.set(row, col, x(row, col) * reciprocal);
      }
    }
  }
  return out;
}

void advance(DelayedScaling& state, float amax, Type fp8, int margin) {
  state.used_scale = state.scale;
  state.amax = amax;
  if (std::isinf(amax)) {
    ++state.overflows;
    return;
  }
  const size_t slot = state.position % state.history.size();
  state.history[slot] = amax;
  state.position = static_cast<uint32_t>((slot + 1) % state.history.size());
  state.scale = scale_for(std::ranges::max(state.history), fp8, margin);
}

}  // namespace

float amax(const MatrixView& x) {
  float largest = 0;
  if (x.cols == 0) return largest;
#pragma omp parallel for reduction(max : largest) if (x.rows * x.cols > kParallelSize)
  for (int64_t row = 0; row < x.rows; ++row) {
    const float of_row = values_of(x.select_rows(row, 1)).abs().maxCoeff<Eigen::PropagateNumbers>();
    if (of_row > largest) largest = of_row;
  }
  return largest;
}

float scale_for(float amax, Type fp8, int margin) {
  return std::max(std::ldexp(amax / max_of(fp8), margin), kMinScale);
}

Matrix quantize(const MatrixView& x, Type fp8, float scale) {
  return quantize_groups(x, fp8, Matrix::scalar(scale), x.rows, x.cols);
}

Quantized quantize_current(const MatrixView& x, Type fp8, Granularity granularity, int margin) {
  const bool whole_rows = granularity == Granularity::tensor || granularity == Granularity::row;
  const int64_t group_cols = whole_rows ? x.cols : kBlock;
  const int64_t group_rows = granularity == Granularity::tensor          ? x.rows
                             : granularity == Granularity::block_128x128 ? kBlock
                                                                         : 1;
  Matrix scales(Type::f32, granularity == Granularity::tensor ? 1 : ceil_div(x.rows, group_rows),
                whole_rows ? 1 : ceil_div(x.cols, kBlock));
#pragma omp parallel for if (x.rows * x.cols > kParallelSize && scales.rows() > 1)
  for (int64_t i = 0; i < scales.rows(); ++i) {
    for (int64_t j = 0; j < scales.cols(); ++j) {
      const int64_t row = i * group_rows;
      const int64_t col = j * group_cols;
      const MatrixView group =
          x.block(row, col, std::min(group_rows, x.rows - row), std::min(group_cols, x.cols - col));
      scales.set(i, j, scale_for(amax(group), fp8, margin));
    }
  }
  Matrix values = quantize_groups(x, fp8, scales, group_rows, group_cols);
  return {std::move(values), std::move(scales)};
}

Matrix DelayedScaling::step(const MatrixView& x, Type fp8, int margin) {
  if (history.empty()) throw std::invalid_argument("the amax history is empty");
  const float measured = reference::amax(x);
  if (warm_start && !(scale > kMinScale)) advance(*this, measured, fp8, margin);
  Matrix values = quantize(x, fp8, scale);
  advance(*this, measured, fp8, margin);
  return values;
}

}  // namespace fp8check::reference
