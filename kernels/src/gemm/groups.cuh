#pragma once

#include "gemm/groups.h"
#include "target/ptx.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// How many rows of tiles there are, given the most that there can be.
template <class Index>
__device__ __forceinline__ Index count_tile_rows(const Groups& groups, Index most) {
  return groups.are_ragged() ? ptx::load_after_wait<int>(groups.listed) : most;
}

template <class Index>
__device__ __forceinline__ TileRow<Index> find_tile_row(const Groups& groups, Index m, int height,
                                                        Index index) {
  if (groups.are_ragged()) {
    const auto row = ptx::load_after_wait<TileRow<int>>(groups.list + index);
    return {row.first, row.end, row.group, row.item};
  }
  if (groups.count == 1) return {index * height, m, 0, 0};
  const auto per_item = static_cast<uint32_t>(m + height - 1) / height;
  const auto item = static_cast<int>(static_cast<uint32_t>(index) / per_item);
  return {(index - static_cast<Index>(item * per_item)) * height, m, item, item};
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
