// How wgmma finds an operand: rows of 128 bytes of K in shared memory, under the 128-byte swizzle.
#pragma once

#include "target/ptx_hopper.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

inline constexpr int kWarpgroupThreads = 128;
inline constexpr int kWarpgroupRows = 64;

/// Where 16-byte chunk `chunk` of a row lies, in a tile that starts on a multiple of 1024 bytes.
constexpr int swizzled(int row, int chunk) { return row * 128 + 16 * (chunk ^ (row & 7)); }

/// A tile's place as wgmma counts it, in units of 16 bytes. It is the low word of its descriptor.
using TileHandle = uint32_t;
constexpr TileHandle handle_of(Shared tile) { return (tile & 0x3FFFF) >> 4; }

/// The high word says that groups of eight rows are 1024 bytes apart, and names the swizzle.
constexpr uint64_t descriptor_of(TileHandle tile) {
  return tile | uint64_t{1024 >> 4} << 32 | uint64_t{1} << 62;
}

/// Starts the four wgmma of one stage as a group. The first overwrites `d` unless `accumulate`.
template <Type kA, Type kB, size_t kRegisters>
__device__ __forceinline__ void start_stage(std::array<float, kRegisters>& d, TileHandle a,
                                            TileHandle b, bool accumulate) {
  ptx::pin(d);
  ptx::wgmma_fence();
#pragma unroll
  for (int step = 0; step < kBlock / 32; ++step) {
    ptx::wgmma<kA, kB>(d, descriptor_of(a + 2 * step), descriptor_of(b + 2 * step),
                       accumulate || step > 0);
  }
  ptx::wgmma_commit();
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
