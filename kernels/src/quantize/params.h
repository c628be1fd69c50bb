// What the quantize kernels are given, and how each is launched.
#pragma once

#include "common/scales.h"
#include "fp8check/kernels/quantize.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// The transposed copy is written in long runs only if the tiles in flight also go down this far.
inline constexpr int kTransposedBand = 16;

struct QuantizeParams {
  const uint8_t* x = nullptr;
  Extent extent;
  Type x_type = Type::bf16;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t x_ld = 0;

  Type out_type = Type::e4m3;
  uint8_t* out = nullptr;  ///< Null in a pass that only measures.
  int64_t out_ld = 0;
  uint8_t* transposed = nullptr;
  int64_t transposed_ld = 0;
  /// Each row of x and of out starts on a whole piece, which saves most of the instructions.
  bool is_aligned = false;

  ScaleMode mode = ScaleMode::given;
  ScaleGrid scales;
  float margin_factor = 1;    ///< 2^margin.
  float* amax = nullptr;      ///< Accumulated into, if not null.
  DelayedScaling delayed;     ///< Finished by the last block, if its state is not null.
  bool only_if_cold = false;  ///< Do nothing if the delayed scale is above its floor.
  int max_blocks = 0;
};

struct InputNames {
  const char* matrix = "x";
  const char* rows = "x.rows";
  const char* cols = "x.cols";
};

/// Its sizes and its type.
Status check_wide_input(const Input& x, const InputNames& names = {});

/// Blocks only ever raise the slot, so to overwrite it is to zero it first.
Status prepare_amax(const AmaxOutput& amax, Stream stream);

/// One scale for all, read from `scales`. Without `out`, amax alone.
Status launch_flat(const QuantizeParams& params, Stream stream);
/// Writes a scale for each row. Without `out`, only that.
Status launch_rows(const QuantizeParams& params, Stream stream);
/// Whether that kernel holds a whole row in registers, and so reads it once.
bool holds_whole_rows(const QuantizeParams& params);
/// Writes block scales, or reads tensor or row scales. Can write `transposed`.
Status launch_tiles(const QuantizeParams& params, Stream stream);
/// The same for one scale and a transposed copy, and faster, where the alignment suits it.
bool suits_transposing(const QuantizeParams& params);
Status launch_transposing(const QuantizeParams& params, Stream stream);
/// Replaces the amax in `scales` with its scale.
Status launch_amax_to_scale(const QuantizeParams& params, Stream stream);

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
