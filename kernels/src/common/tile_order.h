#pragma once

#include "common/basics.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// The order in which tiles are taken: down a band of `band` tile rows, then across, so that
/// the tiles in flight share their operands in the L2 cache.
template <class Index>
struct TileOrder {
  Index down = 0;
  Index across = 0;
  Index band = 1;

  [[nodiscard]] constexpr Index count() const { return down * across; }

  /// The tile's row and column.
  [[nodiscard]] constexpr std::array<Index, 2> locate(Index tile) const {
    if (down <= band) {  // One division, and unsigned, is quicker.
      using Unsigned = std::make_unsigned_t<Index>;
      const Index col = static_cast<Unsigned>(tile) / static_cast<Unsigned>(down);
      return {tile - col * down, col};
    }
    const Index band_index = tile / (band * across);
    const Index inside = tile - band_index * band * across;
    const Index height = smaller(band, down - band_index * band);
    // Odd bands run right to left, and so start on the columns that are still cached.
    const Index col = inside / height;
    return {band_index * band + inside % height, band_index % 2 == 0 ? col : across - 1 - col};
  }
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
