// A GEMM's arguments once they have been checked, as the kernels take them.
#pragma once

#include "common/scales.h"
#include "common/tile_order.h"
#include "fp8check/kernels/gemm.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

struct Operand {
  const uint8_t* data = nullptr;
  Extent extent;
  int64_t rows = 0;
  int64_t k = 0;
  int64_t ld = 0;  ///< In bytes.
  Type type = Type::e4m3;
  bool k_contiguous = true;
  bool aligned = false;  ///< Every line starts on a multiple of 16 bytes.
};

/// All that follows the sum over K.
struct Epilogue {
  int64_t m = 0;
  int64_t n = 0;
  Scaling scaling = Scaling::tensor;
  ScaleGrid<const float> scale_a;
  ScaleGrid<const float> scale_b;
  GemmBias bias;
  GemmOutput out;
  bool out_in_fours = false;  ///< Every row starts on a multiple of four elements.
};

struct GemmParams {
  Operand a;
  Operand b;
  Epilogue epilogue;
  bool promote = true;
};

/// Checks all but the workspace. `wide` operands lie in memory as BF16, whatever their `type`.
Status read_gemm_arguments(const GemmArgs& args, bool wide, GemmParams& params);

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
