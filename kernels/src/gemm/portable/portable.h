// The host side of the portable GEMM.
#pragma once

#include "gemm/params.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

inline constexpr int kPortableTileN = 128;

Status plan_portable(const GemmArgs& args, const GemmParams& params, const DeviceInfo& device,
                     GemmPlan& plan);
Status launch_portable(const GemmParams& params, const GemmPlan& plan, Stream stream);

/// Instantiated for 64 and 128 rows, each in its own file.
template <int kTileM>
Status launch_portable_tile(const GemmParams& params, int blocks, Stream stream);

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
