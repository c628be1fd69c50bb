// Quantization to FP8, amax, and current and delayed scaling.
//
// An element becomes cast(fl(x * fl(1 / scale))): to nearest even, saturating, NaN kept. A scale
// drawn from an amax is max(ldexp(fl(amax / FP8_MAX), margin), 1e-12).
#pragma once

#include "fp8check/kernels/common.h"

namespace fp8check::kernels {

/// [rows, cols] of BF16, F16 or F32, with cols contiguous.
struct Input {
  const void* data = nullptr;
  Type type = Type::bf16;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t ld = 0;  ///< Zero means dense.
};

/// The largest magnitude of the input. NaN is skipped, Inf counts, and an empty input gives 0.
struct AmaxOutput {
  float* data = nullptr;
  bool accumulate = false;  ///< Keep the slot's value if it is larger.
};

struct Fp8Output {
  void* data = nullptr;
  int64_t ld = 0;  ///< Zero means dense.
};

enum class ScaleMode : uint8_t {
  given,          ///< Reads `scale[0]`.
  delayed,        ///< Uses `delayed`.
  tensor,         ///< Writes `scale[0]`, from this input's amax.
  row,            ///< Writes `scale`: [rows].
  block_1x128,    ///< Writes `scale`: [rows, ceil(cols/128)].
  block_128x128,  ///< Writes `scale`: [ceil(rows/128), ceil(cols/128)].
};

/// Lives in device memory. Start it as a copy of `DelayedState{}`, beside a history of zeros.
struct DelayedState {
  float scale = 1;        ///< What the next call quantizes with.
  float used_scale = 1;   ///< What the last call quantized with: the scale for its GEMM.
  float amax = 0;         ///< The last call's, finite or not.
  uint32_t position = 0;  ///< The history's next slot, taken modulo its length.
  /// Calls whose amax was Inf. They leave the history and `scale` as they were.
  uint32_t overflows = 0;
  float running_amax = 0;    ///< Internal; zero between calls.
  uint32_t blocks_done = 0;  ///< Internal; zero between calls.
};

inline constexpr int kMaxHistoryLength = 4096;
inline constexpr int kMaxMargin = 64;
inline constexpr float kMinScale = 1e-12F;

struct DelayedScaling {
  DelayedState* state = nullptr;
  float* history = nullptr;
  int history_length = 0;  ///< 1 to kMaxHistoryLength.
  /// While `state->scale` is at most kMinScale, the history says nothing. With this, such a call
  /// first takes a step that only measures, and so quantizes with its own input's scale. Start
  /// the state at that scale. Later calls pay for one launch that does nothing.
  bool warm_start = false;
};

/// Internal, and free to change: how a call did its work, for the coverage of tests.
struct QuantizePath {
  enum class Kernel : uint8_t { flat, rows, rows_read_twice, tiles, transposing };

  Kernel kernel;   ///< Of the last launch. Any before it only measure.
  bool x_aligned;  ///< Every row of x starts on 16 bytes.
};

struct QuantizeArgs {
  Input x = {};
  Type out_type = Type::e4m3;
  Fp8Output out = {};         ///< [rows, cols]. May be null if `transposed` is not.
  Fp8Output transposed = {};  ///< The same bytes as [cols, rows]. May be null.
  ScaleMode mode = ScaleMode::given;
  float* scale = nullptr;
  Layout scale_layout = Layout::row;  ///< Of block scales, which are dense.
  int margin = 0;                     ///< Positive leaves headroom. At most kMaxMargin either way.
  DelayedScaling delayed = {};
  AmaxOutput amax = {};  ///< Taken in the same pass. May be null.
  int max_blocks = 0;    ///< Internal, and free to change: caps the grid, for tests and tuning.
  /// Internal, and free to change. On the host, and may be null. A refused call leaves it alone.
  QuantizePath* path = nullptr;
};

struct AmaxArgs {
  Input x = {};
  AmaxOutput amax = {};
  int max_blocks = 0;            ///< Internal, as in QuantizeArgs.
  QuantizePath* path = nullptr;  ///< Internal, as in QuantizeArgs.
};

inline namespace FP8CHECK_TARGET {

Status quantize(const QuantizeArgs& args, Stream stream = nullptr);
Status amax(const AmaxArgs& args, Stream stream = nullptr);

}  // namespace FP8CHECK_TARGET
}  // namespace fp8check::kernels
