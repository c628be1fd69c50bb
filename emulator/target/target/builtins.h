// The parts of CUDA C++ that kernels use, for a host compiler.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "fp8check/emulator/instructions.h"

#define __device__
#define __global__
#define __grid_constant__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)

#define threadIdx (::fp8check::emulator::coordinates().thread)
#define blockIdx (::fp8check::emulator::coordinates().block)
#define blockDim (::fp8check::emulator::coordinates().block_size)
#define gridDim (::fp8check::emulator::coordinates().grid_size)

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

using emulator::Site;
using emulator::Use;

inline bool __syncthreads_or(bool flag, Site site = {}) {
  return emulator::block_barrier(0, 0, flag, site);
}
inline void __syncthreads(Site site = {}) { __syncthreads_or(false, site); }
inline void __syncwarp(Site site = {}) { emulator::warp_barrier(site); }
inline void __threadfence() { emulator::fence(); }

template <class T>
T __shfl_sync(uint32_t mask, T value, int source, int width = 32, Site site = {}) {
  const uint32_t lane = threadIdx.x % 32 / width * width + source % width;
  return std::bit_cast<T>(emulator::warp_gather(mask, std::bit_cast<uint32_t>(value), site)[lane]);
}

template <class T>
T __shfl_xor_sync(uint32_t mask, T value, int flip, Site site = {}) {
  return __shfl_sync(mask, value, static_cast<int>(threadIdx.x % 32) ^ flip, 32, site);
}

inline uint32_t __reduce_max_sync(uint32_t mask, uint32_t value, Site site = {}) {
  return std::ranges::max(emulator::warp_gather(mask, value, site));
}

inline uint32_t atomicAdd(uint32_t* address, uint32_t value, Site site = {}) {
  emulator::check_global(address, sizeof value, Use::atomic, site);
  return (*address += value) - value;
}

inline float __fmaf_rn(float a, float b, float c) { return std::fma(a, b, c); }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __frcp_rn(float a) { return 1 / a; }
inline float __fsqrt_rn(float a) { return std::sqrt(a); }

inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, uint32_t shift) {
  return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> shift % 32);
}

inline uint32_t __funnelshift_lc(uint32_t low, uint32_t high, uint32_t shift) {
  return static_cast<uint32_t>((uint64_t{high} << 32 | low) << std::min(shift, 32U) >> 32);
}

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i;
  return result;
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
