// A GEMM that quantizes its BF16 operands itself, in one launch and with no workspace. Its bits are
// those of `quantize` with a given scale, followed by the portable GEMM.
#pragma once

#include "fp8check/kernels/gemm.h"
#include "fp8check/kernels/quantize.h"

namespace fp8check::kernels {

/// A BF16 matrix, and how to quantize it.
struct Bf16Operand {
  const void* data = nullptr;
  const float* scale = nullptr;  ///< One for the whole matrix.
  Layout layout = Layout::row;
  int64_t ld = 0;  ///< Zero means dense.
  Type fp8 = Type::e4m3;
};

struct FusedGemmArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Bf16Operand a = {};  ///< [M,K].
  Bf16Operand b = {};  ///< [N,K].
  GemmOutput out = {};
  GemmBias bias = {};
  /// Of the raw operands, even if the output is empty. Either may be null.
  AmaxOutput amax_a = {};
  AmaxOutput amax_b = {};
  Accumulation accumulation = Accumulation::promoted;
  GemmTuning tuning = {};
};

inline namespace FP8CHECK_TARGET {

Status plan_fused_gemm(const FusedGemmArgs& args, GemmPlan& plan);
Status fused_gemm(const FusedGemmArgs& args, Stream stream = nullptr);

}  // namespace FP8CHECK_TARGET
}  // namespace fp8check::kernels
