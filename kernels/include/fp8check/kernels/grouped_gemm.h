// Many FP8 GEMMs in one call, each with a B of its own: a batch, or the experts of a mixture.
//
// Each group gets the bits that `gemm` gives it with `batch_invariant`. The sizes of groups are
// read on the device, so a captured graph follows them.
#pragma once

#include "fp8check/kernels/gemm.h"

namespace fp8check::kernels {

enum class Grouping : uint8_t {
  batched,  ///< A is [G,M,K], and the output [G,M,N].
  /// A is [M,K], and the output [M,N]. `rows[g]` is the row at which group g ends. An offset counts
  /// as at least 0 and as any before it, and as at most M. Rows past the last are left alone.
  offsets,
  /// As `batched`, but only the first `rows[g]` rows of item g are computed, and the rest are left
  /// alone. A count is taken as at least 0 and at most M.
  masked,
};

struct GroupedGemmArgs {
  /// With the first group's B, and no bias or `accumulate`. Each group's scales follow those of the
  /// one before, but for A's under `offsets`, which cover its M rows one by one or all together.
  GemmArgs gemm = {};
  Grouping grouping = Grouping::batched;
  int64_t groups = 0;
  const int32_t* rows = nullptr;  ///< [G], on the device. A batch has none.
  // From one item to the next. Zero means that its lines follow on.
  int64_t a_stride = 0;
  int64_t b_stride = 0;
  int64_t out_stride = 0;
  bool shared_scales = false;  ///< Every group has the first one's scales.
  /// A usual count of a masked group, which changes only the speed. Zero means M.
  int64_t expected_rows = 0;
};

inline namespace FP8CHECK_TARGET {

/// As `plan_gemm`. Groups by offsets and masked ones always need a workspace.
Status plan_grouped_gemm(const GroupedGemmArgs& args, GemmPlan& plan);

Status grouped_gemm(const GroupedGemmArgs& args, Stream stream = nullptr);

}  // namespace FP8CHECK_TARGET
}  // namespace fp8check::kernels
