// How the rows of a GEMM are divided among groups, and so among tiles. A plain GEMM is one group.
#pragma once

#include "common/basics.h"
#include "fp8check/kernels/grouped_gemm.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// Short of 2^31 by more than a pair of tiles, so that no 32-bit coordinate overflows.
inline constexpr int64_t kMaxSide = (int64_t{1} << 31) - 1024;

/// A row of tiles. It never spans two groups.
template <class Index>
struct TileRow {
  Index first;
  Index end;  ///< Of its group's rows.
  int group;
  int item;  ///< Of A, its scales and the output.
};

struct Groups {
  Grouping grouping = Grouping::batched;
  int count = 1;
  const int32_t* rows = nullptr;
  int64_t expected_rows = 0;  ///< Of a group that has any.
  /// Where sizes are on the device: every row of tiles, as an earlier launch has listed them.
  TileRow<int>* list = nullptr;
  int* listed = nullptr;

  [[nodiscard]] constexpr bool are_ragged() const { return grouping != Grouping::batched; }

  /// The most rows of tiles that there can be.
  [[nodiscard]] constexpr int64_t most_down(int64_t m, int height) const {
    if (grouping != Grouping::offsets) return count * ceil_div(m, height);
    return count == 0 ? 0 : smaller(m / height + count, m);
  }
};

/// Fills `groups.list` and `groups.listed`, for tiles of this height.
Status launch_list_tile_rows(const Groups& groups, int64_t m, int height, Stream stream);

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
