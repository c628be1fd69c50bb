// The right bits of a linear layer, and of a GEMM that quantizes its own operands.
#pragma once

#include "fp8check/reference/gemm.h"

namespace fp8check::reference {

/// A matrix, and how to quantize it.
struct ScaledInput {
  MatrixView values;
  float scale = 1;
  Type fp8 = Type::e4m3;

  [[nodiscard]] ScaledInput transposed() const { return {values.transposed(), scale, fp8}; }
};

/// a * transpose(b), once both have been quantized. Give `problem` to `gemm`.
class QuantizedProduct {
 public:
  QuantizedProduct(const ScaledInput& a, const ScaledInput& b);

  /// The output of a linear layer is that of x [M,K] and w [N,K]. Its gradients, from g [M,N]:
  static QuantizedProduct grad_x(const ScaledInput& g, const ScaledInput& w) {
    return {g, w.transposed()};
  }
  static QuantizedProduct grad_w(const ScaledInput& g, const ScaledInput& x) {
    return {g.transposed(), x.transposed()};
  }

  /// It views this object's matrices.
  [[nodiscard]] GemmProblem problem(Type out_type) const {
    return {.a = a_, .b = b_, .scale_a = scale_a_, .scale_b = scale_b_, .out_type = out_type};
  }

 private:
  Matrix a_;
  Matrix b_;
  Matrix scale_a_;
  Matrix scale_b_;
};

/// The gradient of the bias, as [1,N]. In F32, row i is added to partial sum i mod 64, in the order
/// of i, and then the partial sums are added in theirs.
Matrix column_sums(const MatrixView& g, Type out_type);

}  // namespace fp8check::reference
