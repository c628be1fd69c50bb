#include "floats.h"

namespace fp8check::reference::internal {
namespace {

/// Calls `visit` with a value of the Eigen scalar that stands for `type`.
template <class Visit>
void with_scalar(Type type, Visit visit) {
  switch (type) {
    case Type::e4m3: return visit(E4M3());
    case Type::e5m2: return visit(E5M2());
    case Type::bf16: return visit(BF16());
    case Type::f16: return visit(F16());
    case Type::f32: return visit(0.0F);
  }
}

template <class Scalar>
Scalar rounded(float value, Overflow overflow) {
  if constexpr (std::is_same_v<Scalar, float>) {
    // Not the identity: every NaN gets the same bits.
    return std::bit_cast<float>(encode(Type::f32, value, overflow));
  } else {
    return {value, overflow};
  }
}

}  // namespace

Floats widen(const MatrixView& view) {
  // A view may start at any byte, but even an unaligned map needs its scalars aligned.
  if (reinterpret_cast<uintptr_t>(view.data) % bytes_of(view.type) != 0) {
    return widen(Matrix::copy_of(view));
  }
  // One column is read as one row, so that the inner loop is the long one.
  const MatrixView lines = view.cols == 1 ? view.transposed() : view;
  Floats values(lines.rows, lines.cols);
  with_scalar(view.type, [&]<class Scalar>(Scalar /*tag*/) {
    values = map_of<Scalar>(lines).array().template cast<float>();
  });
  values.resize(view.rows, view.cols);
  return values;
}

void narrow(const Eigen::Ref<const Floats>& values, Overflow overflow, Matrix& out, int64_t row,
            int64_t col) {
  with_scalar(out.type(), [&]<class Scalar>(Scalar /*tag*/) {
    Eigen::Map<RowMajorMatrix<Scalar>> whole(reinterpret_cast<Scalar*>(out.data()), out.rows(),
                                             out.cols());
    whole.block(row, col, values.rows(), values.cols()) =
        values.matrix().unaryExpr([=](float value) { return rounded<Scalar>(value, overflow); });
  });
}

}  // namespace fp8check::reference::internal
