// How wgmma finds an operand: rows of 128 bytes of K in shared memory, under the 128-byte swizzle.
#pragma once

#include "target/ptx_hopper.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

inline constexpr int kWarpgroupThreads = 128;
inline constexpr int kWarpgroupRows = 64;

/// Where 16-byte chunk `chunk` of a row lies, in a tile that starts on a multiple of 1024 bytes.
constexpr int swizzled(int row, int chunk) { return row * 128 + 16 * (chunk ^ (row & 7)); }

/// The matrix descriptor of a tile: its address, 1024 bytes between groups of eight rows, and the
/// swizzle. It counts in units of 16 bytes, so adding 2 moves 32 along K.
constexpr uint64_t describe_tile(Shared tile) {
  return (tile & 0x3FFFF) >> 4 | uint64_t{1} << 16 | uint64_t{1024 >> 4} << 32 | uint64_t{1} << 62;
}

/// Starts the four wgmma of one stage as a group. The first overwrites `d` unless `accumulate`.
template <Type kA, Type kB, size_t kRegisters>
__device__ __forceinline__ void start_stage(std::array<float, kRegisters>& d, uint64_t a,
                                            uint64_t b, bool accumulate) {
  ptx::pin(d);
  ptx::wgmma_fence();
#pragma unroll
  for (uint64_t step = 0; step < kBlock / 32; ++step) {
    ptx::wgmma<kA, kB>(d, a + 2 * step, b + 2 * step, accumulate || step > 0);
  }
  ptx::wgmma_commit();
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
