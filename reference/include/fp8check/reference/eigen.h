// E4M3, E5M2, BF16 and F16 as Eigen scalars, and conversions between Eigen's matrices and ours.
#pragma once

#include <Eigen/Core>
#include <stdexcept>
#include <string>

#include "fp8check/reference/matrix.h"

template <fp8check::reference::Type kType, class Bits>
struct Eigen::NumTraits<fp8check::reference::Narrow<kType, Bits>> : Eigen::NumTraits<float> {
  using Real = fp8check::reference::Narrow<kType, Bits>;
  using NonInteger = Real;
  using Literal = Real;
  using Nested = Real;

  static constexpr Real epsilon() {
    return Real(1.0F / (1 << fp8check::reference::format_of(kType).fraction_bits));
  }
  static constexpr Real dummy_precision() { return Real(); }
  static constexpr Real highest() { return Real(fp8check::reference::max_of(kType)); }
  static constexpr Real lowest() { return Real(-fp8check::reference::max_of(kType)); }
};

namespace fp8check::reference {

template <class Scalar>
using RowMajorMatrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class Scalar>
using StridedMap = Eigen::Map<const RowMajorMatrix<Scalar>, Eigen::Unaligned,
                              Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

/// Views an Eigen matrix, map, block or transpose in place.
template <class Derived>
MatrixView view_of(const Eigen::DenseBase<Derived>& matrix) {
  const Derived& self = matrix.derived();
  return {kTypeOf<typename Derived::Scalar>,
          self.data(),
          self.rows(),
          self.cols(),
          self.rowStride(),
          self.colStride()};
}

/// Maps a view into Eigen. Throws std::invalid_argument unless its elements are `Scalar`s.
template <class Scalar>
StridedMap<Scalar> map_of(const MatrixView& view) {
  if (view.type != kTypeOf<Scalar>) {
    throw std::invalid_argument("cannot map " + std::string(name_of(view.type)) + " elements as " +
                                std::string(name_of(kTypeOf<Scalar>)));
  }
  return {static_cast<const Scalar*>(view.data), view.rows, view.cols,
          Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>(view.row_stride, view.col_stride)};
}

/// The view's values as a lazy F32 expression, whatever its element type.
inline auto values_of(const MatrixView& view) {
  return RowMajorMatrix<float>::NullaryExpr(
             view.rows, view.cols,
             [view](Eigen::Index row, Eigen::Index col) { return view(row, col); })
      .array();
}

}  // namespace fp8check::reference
