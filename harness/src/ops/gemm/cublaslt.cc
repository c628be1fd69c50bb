// cuBLASLt's FP8 GEMM on the tensors of a call.
#include "ops/gemm/cublaslt_library.h"
#include "ops/gemm/subjects.h"

namespace fp8check::harness {
namespace {

#if CUDART_VERSION >= 12090
const void* add_scales(const Call& call, const char* name, const Matrix& values, Layout layout) {
  return call
      .add_tensor({name, ElementType::f32, {values.rows(), values.cols()}}, {layout}, &values)
      .data();
}

/// It has one layout for each kind: the rows of 1x128 scales are contiguous, and 128x128 scales
/// have K contiguous and padded to fours.
const void* set_block_scales(Matmul& matmul, const Call& call, const char* name,
                             cublasLtMatmulDescAttributes_t mode) {
  const Matrix& blocks = call.inputs.at(name);
  if (call.find(name)->spec.scales->rows == 1) {
    matmul.set(mode, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
    return add_scales(call, name, blocks, Layout::col);
  }
  matmul.set(mode, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
  Matrix padded(Type::f32, blocks.rows(), round_up(blocks.cols(), 4));
  for (int64_t i = 0; i < blocks.rows(); ++i) {
    for (int64_t j = 0; j < blocks.cols(); ++j) padded.set_bits(i, j, blocks.bits(i, j));
  }
  return add_scales(call, name, padded, Layout::row);
}

/// Returns the scales of A and of B, as it is to be given them.
std::pair<const void*, const void*> set_vector_scales(Matmul& matmul, const Call& call) {
  const Case& c = call.spec;
  const void* scale_a = call.data("scale_a");
  const void* scale_b = call.data("scale_b");
  if (c[kScaling] == Scaling::row) {
    matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
  } else {
    if (c[kM] % 4 != 0 || c[kN] % 4 != 0) throw Declined{"block scales need M and N in fours"};
    scale_a = set_block_scales(matmul, call, "scale_a", CUBLASLT_MATMUL_DESC_B_SCALE_MODE);
    scale_b = set_block_scales(matmul, call, "scale_b", CUBLASLT_MATMUL_DESC_A_SCALE_MODE);
  }
  if (std::min(alignment_of(scale_a), alignment_of(scale_b)) < 16)
    throw Declined{"vectors of scales must be aligned to 16 bytes"};
  return {scale_a, scale_b};
}
#else
std::pair<const void*, const void*> set_vector_scales(Matmul& /*matmul*/, const Call& /*call*/) {
  throw Declined{"its row and block scales need CUDA 12.9"};
}
#endif

void set_scale_attributes(Matmul& matmul, const Call& call) {
  std::pair<const void*, const void*> scales{call.data("scale_a"), call.data("scale_b")};
  if (call.spec[kScaling] != Scaling::tensor) scales = set_vector_scales(matmul, call);
  const auto [scale_a, scale_b] = scales;
  matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scale_b);
  matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scale_a);
}

void set_bias_attributes(Matmul& matmul, const Call& call) {
  const std::optional<Type> type = bias_type(call.spec);
  if (!type) return;
  if (call.placement("bias").ld != 1 || is_fp8(*type))
    throw Declined{"it has no strided or FP8 bias"};
  matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  matmul.set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, data_type(*type));
  matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.data("bias"));
}

}  // namespace

Prepared prepare_cublaslt(const Call& call) {
  const Case& c = call.spec;
  try {
    if (c[kM] == 0 || c[kN] == 0 || c[kK] == 0) throw Declined{"an empty shape"};
    Matmul matmul(call.stream, LtMatrix::of(*call.find("a")), LtMatrix::of(*call.find("b")),
                  LtMatrix::of(*call.find("out")));
    matmul.set(CUBLASLT_MATMUL_DESC_FAST_ACCUM,
               static_cast<int8_t>(c[kAccumulation] == Accumulation::fast));
    if (is_fp8(c[kOutType]))
      matmul.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, call.data("out_scale"));
    if (c[kAccumulate]) matmul.add_to_output();
    set_scale_attributes(matmul, call);
    set_bias_attributes(matmul, call);
    return {matmul.launches()};
  } catch (const Declined& declined) {
    return Prepared::ending_with(
        LaunchStatus::refused(std::string("cuBLASLt: ") + declined.reason));
  }
}

}  // namespace fp8check::harness
