// E8M0 scales in the orders that DeepGEMM and cuBLASLt take. An operation knows only the plain
// matrix, and a kernel only the packed one.
#pragma once

#include "model/tensor_spec.h"

namespace fp8check::harness {

inline bool is_packed(const TensorSpec& tensor) {
  return tensor.scales && tensor.scales->packing != Packing::none;
}

struct PlacedTensor {
  TensorSpec spec;
  Placement place;
};

/// As a kernel gets it.
PlacedTensor as_given_to_a_kernel(const TensorSpec& tensor, const Case& c);

/// The padding holds zeros.
Matrix pack(const TensorSpec& tensor, const MatrixView& plain);

struct Unpacked {
  Matrix plain;
  /// A line on the first NaN in the padding, which a GEMM would multiply by zeros; or nothing.
  std::string complaint = {};
};

Unpacked unpack(const TensorSpec& tensor, const MatrixView& packed);

}  // namespace fp8check::harness
