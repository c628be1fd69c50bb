#include "ops/gemm/cublaslt.h"

#include "ops/gemm/cublaslt_library.h"
#include "ops/gemm/gemm.h"

namespace fp8check::harness {
namespace {

void set_scales(Matmul& matmul, GemmTrial& trial) {
  const kernels::GemmArgs& args = trial.args();
  const float* scale_a = args.a.scale;
  const float* scale_b = args.b.scale;
  if (args.scaling == Scaling::row) {
    matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
  } else if (args.scaling == Scaling::block) {
    if (args.m % 4 != 0 || args.n % 4 != 0) throw Declined{"block scales need M and N in fours"};
    matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
    matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
    // It has one layout for each: M contiguous, and K contiguous with rows padded to fours.
    const Matrix& blocks = trial.inputs().scale_b;
    Matrix padded(Type::f32, blocks.rows(), reference::ceil_div(blocks.cols(), 4) * 4);
    for (int64_t i = 0; i < blocks.rows(); ++i) {
      for (int64_t j = 0; j < blocks.cols(); ++j) padded.set_bits(i, j, blocks.bits(i, j));
    }
    scale_a =
        trial.add_input("scale_a", trial.inputs().scale_a, {.layout = Layout::col}).data<float>();
    scale_b = trial.add_input("scale_b", padded, {}).data<float>();
  }
  if (args.scaling != Scaling::tensor &&
      std::min(alignment_of(scale_a), alignment_of(scale_b)) < 16) {
    throw Declined{"vectors of scales must be aligned to 16 bytes"};
  }
  matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scale_b);
  matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scale_a);
}

void set_bias(Matmul& matmul, const GemmTrial& trial) {
  const Case& c = trial.spec();
  const auto type = c.bias_type();
  if (!type) return;
  if (c.bias_stride != 1 || is_fp8(*type)) throw Declined{"it has no strided or FP8 bias"};
  matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  matmul.set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, data_type(*type));
  matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, trial.args().bias.data);
}

}  // namespace

Prepared prepare_cublaslt(Trial& any_trial) {
  auto& trial = static_cast<GemmTrial&>(any_trial);
  const Case& c = trial.spec();
  const kernels::GemmArgs& args = trial.args();
  try {
    if (c.m == 0 || c.n == 0 || c.k == 0) throw Declined{"an empty shape"};
    Matmul matmul(trial.device(), c.m, c.n, c.k, {args.a.data, c.a.type, c.a},
                  {args.b.data, c.b.type, c.b}, {args.out.data, c.out.type, c.out});
    matmul.set(CUBLASLT_MATMUL_DESC_FAST_ACCUM,
               static_cast<int8_t>(c.accumulation == Accumulation::fast));
    if (is_fp8(c.out.type)) matmul.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, args.out.scale);
    set_scales(matmul, trial);
    set_bias(matmul, trial);
    return {matmul.launches()};
  } catch (const Declined& declined) {
    return Prepared::refusal(
        {kernels::Status::Code::invalid_argument, "cuBLASLt:", declined.reason});
  }
}

}  // namespace fp8check::harness
