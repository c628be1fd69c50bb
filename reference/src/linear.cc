#include "fp8check/reference/linear.h"

#include "fp8check/reference/quantize.h"

namespace fp8check::reference {

QuantizedProduct::QuantizedProduct(const ScaledInput& a, const ScaledInput& b)
    : a_(quantize(a.values, a.fp8, a.scale)),
      b_(quantize(b.values, b.fp8, b.scale)),
      scale_a_(Matrix::scalar(a.scale)),
      scale_b_(Matrix::scalar(b.scale)) {}

Matrix column_sums(const MatrixView& g, Type out_type) {
  Matrix sums(out_type, 1, g.cols);
#pragma omp parallel for if (g.rows * g.cols > 1 << 18)
  for (int64_t col = 0; col < g.cols; ++col) {
    std::array<float, 64> partial{};
    for (int64_t row = 0; row < g.rows; ++row) partial[row % partial.size()] += g(row, col);
    float sum = 0;
    for (const float part : partial) sum += part;
    sums.set(0, col, sum);
  }
  return sums;
}

}  // namespace fp8check::reference
