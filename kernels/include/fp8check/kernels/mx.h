// MXFP8, which has a power of two as the scale of each 32 values of a row; and dequantization.
#pragma once

#include "fp8check/kernels/quantize.h"
#include "fp8check/kernels/scales.h"

namespace fp8check::kernels {

/// A scale is 2^-127 at least, and 2^127 at most.
enum class MxRule : uint8_t {
  floor,  ///< OCP's: the amax's exponent less that of FP8_MAX. The largest values may saturate.
  ceil,   ///< fl(amax / FP8_MAX), rounded up to a power of two.
};

struct MxQuantizeArgs {
  Input x = {};
  Type out_type = Type::e4m3;
  Fp8Output out = {};
  MxRule rule = MxRule::floor;
  uint8_t* scale = nullptr;  ///< E8M0, [rows, ceil(cols/32)].
  /// Blocks that the layout adds are filled with zeros, and so are the rows that `swizzled` adds.
  ScaleLayout scale_layout = ScaleLayout::row;
  int64_t scale_ld = 0;  ///< Zero means dense.
  int max_blocks = 0;    ///< Internal, as in QuantizeArgs.
};

struct DequantizeArgs {
  Input x = {.type = Type::e4m3};  ///< E4M3 or E5M2.
  Scales scales = {};
  void* out = nullptr;
  Type out_type = Type::bf16;  ///< BF16, F16 or F32.
  int64_t out_ld = 0;          ///< Zero means dense.
  int max_blocks = 0;          ///< Internal, as in QuantizeArgs.
};

inline namespace FP8CHECK_TARGET {

/// An element becomes cast(x / scale). A NaN makes NaN of its block's scale and of every element.
Status quantize_mx(const MxQuantizeArgs& args, Stream stream = nullptr);

/// An element becomes cast(fl(x * scale)).
Status dequantize(const DequantizeArgs& args, Stream stream = nullptr);

}  // namespace FP8CHECK_TARGET
}  // namespace fp8check::kernels
