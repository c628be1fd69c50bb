// SiLU-mul and RMSNorm, each quantized as it is computed.
//
// The values are F32, and are quantized as `quantize` would. They come from IEEE operations alone,
// so every GPU gives the same bits. docs/fused-quantizers.md has the formulas.
#pragma once

#include "fp8check/kernels/quantize.h"

namespace fp8check::kernels {

struct QuantizedOutput {
  Type type = Type::e4m3;
  Fp8Output values = {};
  ScaleMode mode = ScaleMode::row;  ///< `row` or `block_1x128`.
  float* scale = nullptr;
  Layout scale_layout = Layout::row;  ///< Of block scales.
  int64_t scale_ld = 0;               ///< Of block scales. Zero means dense.
};

struct SiluMulQuantizeArgs {
  Input gate = {};
  const void* up = nullptr;  ///< Of the gate's type and shape.
  int64_t up_ld = 0;         ///< Zero means dense.
  QuantizedOutput out = {};
  int max_blocks = 0;  ///< Internal, as in QuantizeArgs.
};

struct RmsNormQuantizeArgs {
  Input x = {};
  const void* weight = nullptr;  ///< [cols], of x's type.
  float eps = 1e-6F;
  QuantizedOutput out = {};
  int max_blocks = 0;  ///< Internal, as in QuantizeArgs.
};

inline namespace FP8CHECK_TARGET {

/// Quantizes silu(gate) * up.
Status silu_mul_quantize(const SiluMulQuantizeArgs& args, Stream stream = nullptr);

/// Quantizes x / sqrt(mean(x^2) + eps) * weight, with the mean taken along each row.
Status rms_norm_quantize(const RmsNormQuantizeArgs& args, Stream stream = nullptr);

}  // namespace FP8CHECK_TARGET
}  // namespace fp8check::kernels
