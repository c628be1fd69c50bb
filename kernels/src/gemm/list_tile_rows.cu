// Turns the sizes of groups into a list of the rows of tiles. Only this kernel reads the sizes, so
// only it has to distrust them.
#include "gemm/groups.cuh"
#include "target/runtime.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / kWarpSize;

struct ListParams {
  Groups groups;
  int m;
  int height;
};

/// Combines the values of all earlier threads with `carry`, which then takes in the whole block's.
template <class Combine>
__device__ __forceinline__ int scan_before(int value, int& carry, Combine combine) {
  const int warp = static_cast<int>(threadIdx.x / kWarpSize);
  const int lane = static_cast<int>(threadIdx.x % kWarpSize);
  const auto from_below = [&](int distance) {
    const int theirs = __shfl_sync(kWholeWarp, value, (lane - distance) & (kWarpSize - 1));
    return lane >= distance ? theirs : 0;
  };
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    value = combine(value, from_below(distance));
  }
  if (lane == kWarpSize - 1) ptx::store_shared(ptx::shared_base() + 4 * warp, value);
  int before = from_below(1);
  __syncthreads();
#pragma unroll
  for (int other = 0; other < kWarps; ++other) {
    if (other == warp) before = combine(before, carry);
    carry = combine(carry, ptx::load_shared<int>(ptx::shared_base() + 4 * other));
  }
  __syncthreads();  // The next scan writes the same slots.
  return before;
}

__global__ void __launch_bounds__(kThreads) list_tile_rows(const __grid_constant__ ListParams p) {
  ptx::let_next_grid_start();
  const bool by_offsets = p.groups.grouping == Grouping::offsets;
  int last_end = 0;
  int listed = 0;
  for (int start = 0; start < p.groups.count; start += kThreads) {
    const int group = start + static_cast<int>(threadIdx.x);
    const int given = group < p.groups.count ? ptx::load<int32_t>(p.groups.rows + group) : 0;
    const int clamped = smaller(larger(given, 0), p.m);
    const int first =
        by_offsets ? scan_before(clamped, last_end, [](int a, int b) { return larger(a, b); }) : 0;
    const int end = larger(clamped, first);
    const int tiles = (end - first + p.height - 1) / p.height;
    TileRow<int>* const mine =
        p.groups.list + scan_before(tiles, listed, [](int a, int b) { return a + b; });
    for (int i = 0; i < tiles; ++i) {
      ptx::store(mine + i, TileRow<int>{first + i * p.height, end, group, by_offsets ? 0 : group});
    }
  }
  if (threadIdx.x == 0) ptx::store(p.groups.listed, listed);
}

}  // namespace

Status launch_list_tile_rows(const Groups& groups, int64_t m, int height, Stream stream) {
  return launch(list_tile_rows, {1, kThreads, 4 * kWarps}, stream,
                ListParams{groups, static_cast<int>(m), height});
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
