// The numbers in a case's tensors. An element depends on the seed and its own row and column, not
// on layouts, strides or offsets, so changing those, or shrinking a shape, keeps the data.
#pragma once

#include "fp8check/reference/matrix.h"
#include "model/case.h"

namespace fp8check::harness {

using reference::Matrix;
using reference::MatrixView;

enum class Role : uint8_t {
  a,
  b,
  scale_a,
  scale_b,
  bias,
  bias_scale,
  out_scale,
  x,
  scale,
  history,
  g,
  scale_g,
};

/// Operand `a` or `b` of a GEMM.
Matrix operand_values(const Case& c, Role role);
Matrix scale_values(const Case& c, Role role, int64_t rows, int64_t cols);
Matrix bias_values(const Case& c);
/// The input of quantize or amax, with its ties and limits placed for `scale`.
Matrix input_values(const Case& c, float scale);
/// Operand `a`, `b` or `g` of a product that quantizes it with `scale`.
Matrix bf16_operand_values(const Case& c, Role role, float scale);
/// Earlier amax values, on either side of the input's.
Matrix history_values(const Case& c, int64_t length, float input_amax);

}  // namespace fp8check::harness
