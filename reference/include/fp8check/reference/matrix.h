// Matrices whose element type is chosen at run time. eigen.h converts to and from Eigen's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "fp8check/reference/formats.h"

namespace fp8check::reference {

/// Someone else's elements, at any address and with any strides.
struct MatrixView {
  Type type = Type::f32;
  const void* data = nullptr;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t row_stride = 0;  ///< In elements.
  int64_t col_stride = 1;

  [[nodiscard]] const std::byte* address(int64_t row, int64_t col) const {
    return static_cast<const std::byte*>(data) +
           (row * row_stride + col * col_stride) * bytes_of(type);
  }

  [[nodiscard]] uint32_t bits(int64_t row, int64_t col) const {
    switch (bytes_of(type)) {
      case 1: return read<uint8_t>(row, col);
      case 2: return read<uint16_t>(row, col);
      default: return read<uint32_t>(row, col);
    }
  }

  float operator()(int64_t row, int64_t col) const { return decode(type, bits(row, col)); }

  [[nodiscard]] MatrixView transposed() const {
    return {type, data, cols, rows, col_stride, row_stride};
  }

  [[nodiscard]] MatrixView block(int64_t row, int64_t col, int64_t height, int64_t width) const {
    const bool empty = height == 0 || width == 0;
    return {type, empty ? data : address(row, col), height, width, row_stride, col_stride};
  }

  /// Rows `first`, `first + step` and so on, `count` in all.
  [[nodiscard]] MatrixView select_rows(int64_t first, int64_t count, int64_t step = 1) const {
    MatrixView selected = block(first, 0, count, cols);
    selected.row_stride *= step;
    return selected;
  }

 private:
  template <class Bits>
  [[nodiscard]] Bits read(int64_t row, int64_t col) const {
    Bits bits = 0;
    std::memcpy(&bits, address(row, col), sizeof bits);
    return bits;
  }
};

/// A dense, row-major matrix that owns its elements. They start as zeros.
class Matrix {
 public:
  Matrix() = default;
  Matrix(Type type, int64_t rows, int64_t cols)
      : type_(type), rows_(rows), cols_(cols), bytes_(rows * cols * bytes_of(type)) {}

  /// A dense copy.
  static Matrix copy_of(const MatrixView& source);
  /// One F32 value.
  static Matrix scalar(float value);

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t cols() const { return cols_; }
  [[nodiscard]] const std::vector<std::byte>& bytes() const { return bytes_; }
  [[nodiscard]] std::byte* data() { return bytes_.data(); }

  [[nodiscard]] MatrixView view() const { return {type_, bytes_.data(), rows_, cols_, cols_, 1}; }
  // NOLINTNEXTLINE(google-explicit-constructor): as a string converts to a string_view.
  operator MatrixView() const { return view(); }

  [[nodiscard]] uint32_t bits(int64_t row, int64_t col) const { return view().bits(row, col); }
  float operator()(int64_t row, int64_t col) const { return view()(row, col); }

  void set_bits(int64_t row, int64_t col, uint32_t bits) {
    static_assert(std::endian::native == std::endian::little);
    const int64_t index = row * cols_ + col;
    switch (bytes_of(type_)) {
      case 1: std::memcpy(&bytes_[index], &bits, 1); break;
      case 2: std::memcpy(&bytes_[2 * index], &bits, 2); break;
      default: std::memcpy(&bytes_[4 * index], &bits, 4);
    }
  }

  void set(int64_t row, int64_t col, float value) { set_bits(row, col, encode(type_, value)); }

 private:
  Type type_ = Type::f32;
  int64_t rows_ = 0;
  int64_t cols_ = 0;
  std::vector<std::byte> bytes_;
};

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

}  // namespace fp8check::reference
