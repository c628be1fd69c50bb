// A GEMM's arguments once they have been checked, as the kernels take them.
#pragma once

#include "common/scale_view.h"
#include "common/tile_order.h"
#include "gemm/groups.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

struct Operand {
  const uint8_t* data = nullptr;
  Extent extent;
  int64_t rows = 0;
  int64_t k = 0;
  int64_t ld = 0;  ///< In bytes.
  int64_t items = 1;
  int64_t item_stride = 0;  ///< In bytes.
  Type type = Type::e4m3;
  bool k_contiguous = true;
  bool aligned = false;  ///< Every line starts on a multiple of 16 bytes.
};

/// All that follows the sum over K.
struct Epilogue {
  int64_t m = 0;
  int64_t n = 0;
  Scaling scaling = Scaling::tensor;
  ScaleView scale_a;
  ScaleView scale_b;
  GemmBias bias;
  GemmOutput out;
  int64_t out_stride = 0;     ///< From one item to the next.
  bool out_in_fours = false;  ///< Every row starts on a multiple of four elements.
  bool out_aligned = false;   ///< Every row starts on a multiple of 16 bytes.
  bool accumulates = false;
  float missing_bias = 0;  ///< -0 if it accumulates, since only that changes no sum.
};

struct GemmParams {
  Operand a;
  Operand b;
  Epilogue epilogue;
  Groups groups;
  int scale_depth = 0;  ///< The values of K that share their scales in both operands, or 0 if all.
  bool promote = true;
};

inline GroupedGemmArgs as_one_group(const GemmArgs& args) { return {.gemm = args, .groups = 1}; }

/// Checks all but the workspace. `wide` operands lie in memory as BF16, whatever their `type`.
Status read_gemm_arguments(const GroupedGemmArgs& grouped, bool wide, GemmParams& params);

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
