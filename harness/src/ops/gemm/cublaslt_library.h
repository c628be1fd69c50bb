// One call of cuBLASLt, which is loaded on first use.
//
// It is column-major, so it computes the transpose of our output: our B is its A.
#pragma once

#include <cublasLt.h>

#include "model/call.h"

namespace fp8check::harness {

/// Thrown where cuBLASLt, or the shape of its interface, turns a case down.
struct Declined {
  const char* reason;
};

cudaDataType_t data_type(Type type);
uint32_t alignment_of(const void* pointer);

struct LtMatrix {
  MatrixView elements;  ///< On the device.
  Layout layout;

  static LtMatrix of(const Argument& tensor) {
    return {tensor.first_item, tensor.placement.layout};
  }
  [[nodiscard]] LtMatrix transposed() const {
    return {elements.transposed(), layout == Layout::row ? Layout::col : Layout::row};
  }
};

/// out [M,N] = a [M,K] * transpose(b [N,K]).
class Matmul {
 public:
  Matmul(kernels::Stream stream, const LtMatrix& a, const LtMatrix& b, const LtMatrix& out);

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, const Value& value) {
    set_bytes(attribute, static_cast<const void*>(&value), sizeof(Value));
  }

  void add_to_output() { beta_ = 1; }

  /// One for each algorithm that the heuristic offers, the preferred one first.
  [[nodiscard]] std::vector<Launch> launches();

 private:
  void set_bytes(cublasLtMatmulDescAttributes_t attribute, const void* value, size_t bytes);
  LaunchStatus launch(const cublasLtMatmulAlgo_t& algorithm);

  kernels::Stream stream_;
  const void* a_data_;
  const void* b_data_;
  void* out_data_;
  float beta_ = 0;
  cublasLtMatmulDescOpaque_t operation_{};
  cublasLtMatrixLayoutOpaque_t a_;
  cublasLtMatrixLayoutOpaque_t b_;
  cublasLtMatrixLayoutOpaque_t c_;
  cublasLtMatrixLayoutOpaque_t d_;
};

}  // namespace fp8check::harness
