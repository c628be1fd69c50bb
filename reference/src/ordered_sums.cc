// Each sum must keep the order of K, so vectors run across the columns of the output.
#include "ordered_sums.h"

#include <Eigen/Core>

#include "factors.h"

namespace fp8check::reference::internal {
namespace {

constexpr int64_t kDepth = 128;

template <class Sum>
void add_products(const MatrixView& a, const MatrixView& b, float* c, int64_t c_stride) {
  // As many sums as the registers of any CPU hold.
  constexpr int kWidth = 128 / sizeof(Sum);
  using Rows = Eigen::Array<Sum, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Output = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Eigen::Map<Output, 0, Eigen::OuterStride<>> out(c, a.rows, b.rows,
                                                  Eigen::OuterStride<>(c_stride));
  Rows sums = Rows::Zero(a.rows, ceil_div(b.rows, kWidth) * kWidth);
  sums.leftCols(b.rows) = out.cast<Sum>();

  Rows left(a.rows, std::min(kDepth, a.cols));
  Eigen::Array<Sum, Eigen::Dynamic, kWidth, Eigen::RowMajor> right(left.cols(), kWidth);
  right.setZero();
  for (int64_t first = 0; first < a.cols; first += kDepth) {
    const int64_t depth = std::min(kDepth, a.cols - first);
    for (int64_t row = 0; row < a.rows; ++row) {
      const FactorRow factors(a, row);
      for (int64_t k = 0; k < depth; ++k) left(row, k) = factors[first + k].value;
    }
    for (int64_t col = 0; col < b.rows; col += kWidth) {
      for (int64_t j = 0; j < std::min<int64_t>(kWidth, b.rows - col); ++j) {
        const FactorRow factors(b, col + j);
        for (int64_t k = 0; k < depth; ++k) right(k, j) = factors[first + k].value;
      }
      for (int64_t row = 0; row < a.rows; ++row) {
        Eigen::Array<Sum, 1, kWidth> sum = sums.template block<1, kWidth>(row, col);
        for (int64_t k = 0; k < depth; ++k) sum += left(row, k) * right.row(k);
        sums.template block<1, kWidth>(row, col) = sum;
      }
    }
  }
  out = sums.leftCols(b.rows).template cast<float>();
}

}  // namespace

void add_products_in_order(InstructionRule::Adder adder, const MatrixView& a, const MatrixView& b,
                           float* c, int64_t c_stride) {
  if (adder == InstructionRule::Adder::f32) return add_products<float>(a, b, c, c_stride);
  add_products<double>(a, b, c, c_stride);
}

}  // namespace fp8check::reference::internal
