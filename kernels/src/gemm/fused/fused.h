// The host side of the fused GEMM.
#pragma once

#include "fp8check/kernels/fused_gemm.h"
#include "gemm/params.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

struct FusedParams : GemmParams {
  float* amax_a = nullptr;  ///< Accumulated into, if not null.
  float* amax_b = nullptr;
};

/// Checks a [rows, cols] operand and its scale, under the names that the caller knows them by.
Status check_bf16_operand(const Bf16Operand& operand, int64_t rows, int64_t cols, const char* name,
                          const char* scale_name);

/// Instantiated for 64 and 128 rows, each in its own file.
template <int kTileM>
Status launch_fused_tile(const FusedParams& params, int blocks, Stream stream);

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
