// A team that is a whole block, and has one row of whole runs. On fast memory the general teams are
// short of instruction slots, and these take half as many.
#pragma once

#include "common/pieces.cuh"
#include "quantize/teams.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

struct PlainShare {
  static constexpr int kStride = kWarpSize * kRunCols;

  int64_t row;
  int first;
  int cols;

  __device__ explicit PlainShare(int64_t all_cols)
      : row(blockIdx.x), first(first_col_of(threadIdx.x)), cols(static_cast<int>(all_cols)) {}

  [[nodiscard]] __device__ int col(int run) const { return first + run * kStride; }
  [[nodiscard]] __device__ bool has(int run) const { return col(run) < cols; }

  __device__ __forceinline__ void prefetch_a_later_row(const InputRows& x) const {
    if (first == 0) prefetch_ahead(x.data + 2 * row * x.ld, 2 * cols, x.lookahead, x.extent);
  }
};

/// Puts each warp's result in its slot, and zeros in the others. A kernel uses each `slots` once.
__device__ __forceinline__ void share_among_warps(Shared slots, float of_warp) {
  if (threadIdx.x % kWarpSize == 0) ptx::store_shared(slots + threadIdx.x / kWarpSize * 4, of_warp);
  if (threadIdx.x < kMaxTeam / kWarpSize && threadIdx.x >= blockDim.x / kWarpSize) {
    ptx::store_shared(slots + 4 * threadIdx.x, 0.0F);
  }
  __syncthreads();
}

/// Of values that are not negative, in the order of `reduce_team`.
__device__ __forceinline__ float sum_over_block(float value) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(kWholeWarp, value, distance);
  }
  share_among_warps(ptx::shared_base(), value);
  float total = 0;
#pragma unroll
  for (int at = 0; at < kTeamBytes; at += sizeof(Float4)) {
#pragma unroll
    for (const float of_warp : ptx::load_shared<Float4>(ptx::shared_base() + at)) total += of_warp;
  }
  return total;
}

/// Of values that are neither negative nor NaN, and so order as their bits do.
__device__ __forceinline__ float largest_in_block(float value) {
  const auto over_warp = [](float own) {
    return ptx::bit_cast<float>(__reduce_max_sync(kWholeWarp, ptx::bit_cast<uint32_t>(own)));
  };
  const Shared slots = ptx::shared_base() + kTeamBytes;
  share_among_warps(slots, over_warp(value));
  return over_warp(ptx::load_shared<float>(slots + 4 * threadIdx.x % kTeamBytes));
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
