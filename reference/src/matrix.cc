#include "fp8check/reference/matrix.h"

namespace fp8check::reference {

Matrix Matrix::copy_of(const MatrixView& source) {
  Matrix copy(source.type, source.rows, source.cols);
  const int64_t row_bytes = source.cols * bytes_of(source.type);
  for (int64_t row = 0; row < source.rows && row_bytes > 0; ++row) {
    if (source.col_stride == 1) {
      std::memcpy(copy.data() + row * row_bytes, source.address(row, 0), row_bytes);
      continue;
    }
    for (int64_t col = 0; col < source.cols; ++col) copy.set_bits(row, col, source.bits(row, col));
  }
  return copy;
}

Matrix Matrix::scalar(float value) {
  Matrix matrix(Type::f32, 1, 1);
  matrix.set(0, 0, value);
  return matrix;
}

}  // namespace fp8check::reference
