// One call of cuBLASLt, which is loaded on first use.
//
// It is column-major, so it computes the transpose of our output: our B is its A.
#pragma once

#include <cublasLt.h>

#include "model/subject.h"

namespace fp8check::harness {

/// Thrown where cuBLASLt, or the shape of its interface, turns a case down.
struct Declined {
  const char* reason;
};

cudaDataType_t data_type(Type type);
uint32_t alignment_of(const void* pointer);

struct LtMatrix {
  const void* data;
  Type type;
  Tensor place;  ///< Its layout and leading dimension.
};

/// out [M,N] = a [M,K] * transpose(b [N,K]).
class Matmul {
 public:
  Matmul(Device& device, int64_t m, int64_t n, int64_t k, const LtMatrix& a, const LtMatrix& b,
         const LtMatrix& out);

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, const Value& value) {
    set_bytes(attribute, &value, sizeof(Value));
  }

  /// One for each algorithm that the heuristic offers, the preferred one first.
  [[nodiscard]] std::vector<Launch> launches();

 private:
  void set_bytes(cublasLtMatmulDescAttributes_t attribute, const void* value, size_t bytes);
  kernels::Status launch(const cublasLtMatmulAlgo_t& algorithm);

  Device* device_;
  const void* a_data_;
  const void* b_data_;
  void* out_data_;
  cublasLtMatmulDescOpaque_t operation_{};
  cublasLtMatrixLayoutOpaque_t a_;
  cublasLtMatrixLayoutOpaque_t b_;
  cublasLtMatrixLayoutOpaque_t c_;
  cublasLtMatrixLayoutOpaque_t d_;
};

}  // namespace fp8check::harness
