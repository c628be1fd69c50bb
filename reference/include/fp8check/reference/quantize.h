// The right bits of amax, quantization, and current and delayed scaling.
#pragma once

#include <cstdint>
#include <vector>

#include "fp8check/reference/convention.h"
#include "fp8check/reference/matrix.h"

namespace fp8check::reference {

/// The largest magnitude. NaN is skipped, Inf counts, and an empty matrix gives 0.
float amax(const MatrixView& x);

/// The scale that maps `amax` to the top of the FP8 format, times 2^margin; at least 1e-12.
float scale_for(float amax, Type fp8, int margin = 0);

/// cast(fl(x * fl(1 / scale))), to nearest even, saturating.
Matrix quantize(const MatrixView& x, Type fp8, float scale);

/// Which elements share a scale.
enum class Granularity : uint8_t { tensor, row, block_1x128, block_128x128 };

struct Quantized {
  Matrix values;
  Matrix scales;  ///< F32: [1,1], [rows,1], [rows, ceil(cols/128)] or both sides in blocks.
};

/// Current scaling: each group of elements is quantized with scale_for its own amax.
Quantized quantize_current(const MatrixView& x, Type fp8, Granularity granularity, int margin = 0);

// The same three under anyone's Convention.
float amax_under(const Convention& convention, const MatrixView& x);
Matrix quantize_under(const Convention& convention, const MatrixView& x, Type fp8, float scale);
Quantized quantize_current_under(const Convention& convention, const MatrixView& x, Type fp8,
                                 Granularity granularity, int margin = 0);

/// The rows and the columns that share a scale. Zero stands for all of them.
struct GroupShape {
  int64_t rows = 0;
  int64_t cols = 0;
};

/// F32, with one element for each group.
Matrix group_amaxes_under(const Convention& convention, const MatrixView& x, GroupShape shape);
Quantized quantize_groups_under(const Convention& convention, const MatrixView& x, Type fp8,
                                GroupShape shape, int margin = 0);

/// Delayed scaling: a tensor is quantized with a scale drawn from the tensors before it.
struct DelayedScaling {
  std::vector<float> history;  ///< A ring of finite amax values; not empty.
  uint32_t position = 0;       ///< The next slot, taken modulo the ring's length.
  float scale = 1;             ///< What the next step quantizes with.
  float used_scale = 1;        ///< What the last step quantized with.
  float amax = 0;              ///< The last step's, finite or not.
  uint32_t overflows = 0;      ///< Steps whose amax was Inf. They leave the ring and `scale` alone.
  /// A step that finds `scale` at its floor, or below, first takes one that only measures.
  bool warm_start = false;

  Matrix step(const MatrixView& x, Type fp8, int margin = 0);
};

}  // namespace fp8check::reference
