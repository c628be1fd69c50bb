// From each thread's amax to a scale: reductions, the formula, and the end of a launch.
#pragma once

#include "quantize/params.h"
#include "target/ptx.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// A float for each warp, at the start of every quantize kernel's shared memory.
inline constexpr int kReductionBytes = 128;

/// The largest `value` among each `threads` consecutive threads, a power of two, for all of them.
/// Every thread of the block calls it.
__device__ __forceinline__ float max_across(int threads, float value) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    if (distance >= threads) continue;
    value = ptx::max_number(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  if (threads <= kWarpSize) return value;

  const int warps = threads / kWarpSize;
  const int warp = static_cast<int>(threadIdx.x / kWarpSize);
  const int lane = static_cast<int>(threadIdx.x % kWarpSize);
  if (lane == 0) ptx::store_shared(ptx::shared_base() + 4 * warp, value);
  __syncthreads();
  value =
      ptx::load_shared<float>(ptx::shared_base() + 4 * ((warp & -warps) + (lane & (warps - 1))));
  __syncthreads();  // The next call writes the same slots.
  // No value is negative or NaN, so they order as their bits do.
  return ptx::bit_cast<float>(__reduce_max_sync(kWholeWarp, ptx::bit_cast<uint32_t>(value)));
}

constexpr float largest_fp8(Type fp8) { return fp8 == Type::e4m3 ? 448.0F : 57344.0F; }

__device__ __forceinline__ float scale_for(Type fp8, float amax, float margin_factor = 1) {
  const float fp8_max = largest_fp8(fp8);
  return ptx::max_number(__fdiv_rn(amax, fp8_max) * margin_factor, kMinScale);
}

__device__ __forceinline__ float scale_for(const QuantizeParams& p, float amax) {
  return scale_for(p.out_type, amax, p.margin_factor);
}

/// The last block's work: files the launch's amax, and publishes the next scale.
__device__ __forceinline__ void advance_history(const QuantizeParams& p) {
  DelayedState* const state = p.delayed.state;
  const float amax = ptx::load_coherent(&state->running_amax);
  const auto length = static_cast<uint32_t>(p.delayed.history_length);
  const uint32_t slot = ptx::load_coherent(&state->position) % length;

  float peak = amax;
  for (uint32_t i = threadIdx.x; i < length; i += blockDim.x) {
    if (i != slot) peak = ptx::max_number(peak, ptx::load_coherent(p.delayed.history + i));
  }
  // Its barriers also keep thread 0's stores behind the other threads' loads of the state.
  peak = max_across(static_cast<int>(blockDim.x), peak);
  if (threadIdx.x != 0) return;

  ptx::store(&state->used_scale, ptx::load_coherent(&state->scale));
  ptx::store(&state->amax, amax);
  if (ptx::bit_cast<uint32_t>(amax) == 0x7F800000) {
    ptx::store(&state->overflows, ptx::load_coherent(&state->overflows) + 1);
  } else {
    ptx::store(p.delayed.history + slot, amax);
    ptx::store(&state->position, (slot + 1) % length);
    ptx::store(&state->scale, scale_for(p, peak));
  }
  ptx::store(&state->running_amax, 0.0F);
  ptx::store(&state->blocks_done, 0U);
}

/// Ends a quantize kernel. Every thread calls it, with the amax of all that it has read.
__device__ __forceinline__ void publish_amax(const QuantizeParams& p, float amax) {
  DelayedState* const state = p.delayed.state;
  if (p.amax == nullptr && state == nullptr) return;
  amax = max_across(static_cast<int>(blockDim.x), amax);
  if (threadIdx.x == 0 && p.amax != nullptr) ptx::atomic_max(p.amax, amax);
  if (state == nullptr) return;

  // A block takes its ticket after it has read the scale and added its amax. So the block with the
  // last ticket sees every amax, and may replace the scale.
  bool is_last = false;
  if (threadIdx.x == 0) {
    ptx::atomic_max(&state->running_amax, amax);
    __threadfence();
    is_last = atomicAdd(&state->blocks_done, 1U) == gridDim.x - 1;
    __threadfence();
  }
  if (__syncthreads_or(is_last)) advance_history(p);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
