#include "fp8check/reference/linear.h"

#include "floats.h"
#include "fp8check/reference/quantize.h"

namespace fp8check::reference {

QuantizedProduct::QuantizedProduct(const ScaledInput& a, const ScaledInput& b)
    : a_(quantize(a.values, a.fp8, a.scale)),
      b_(quantize(b.values, b.fp8, b.scale)),
      scale_a_(Matrix::scalar(a.scale)),
      scale_b_(Matrix::scalar(b.scale)) {}

Matrix column_sums(const MatrixView& g, Type out_type) {
  constexpr int64_t kPartialSums = 64;
  constexpr int64_t kStripCols = 64;
  Matrix sums(out_type, 1, g.cols);
#pragma omp parallel for if (g.rows * g.cols > internal::kParallelSize)
  for (int64_t col = 0; col < g.cols; col += kStripCols) {
    const int64_t width = std::min(kStripCols, g.cols - col);
    internal::Floats partial = internal::Floats::Zero(std::min(kPartialSums, g.rows), width);
    for (int64_t row = 0; row < g.rows; row += kPartialSums) {
      const int64_t height = std::min(kPartialSums, g.rows - row);
      partial.topRows(height) += internal::widen(g.block(row, col, height, width));
    }
    // Not colwise().sum(), which adds in an order of its own.
    internal::Floats sum = internal::Floats::Zero(1, width);
    for (const auto& part : partial.rowwise()) sum += part;
    internal::narrow(sum, internal::overflow_of(out_type), sums, 0, col);
  }
  return sums;
}

}  // namespace fp8check::reference
