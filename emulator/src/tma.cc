// The copy engine: boxes of a matrix to and from swizzled shared memory.
#include <algorithm>
#include <cstring>

#include "cluster.h"

namespace fp8check::emulator {
namespace {

constexpr int kBoxRowBytes = 128;

/// Calls `move(shared, global, bytes)` for each 16 bytes of a box; `bytes` of them are in the
/// matrix.
template <class Move>
void for_each_chunk(const TensorMap& map, int row, int col, Shared box, Site site, Move move) {
  shared_bytes(box, size_t{kBoxRowBytes} * map.box_rows, kBoxRowBytes, site);
  if (row < 0 || col < 0) fault("a TMA box starts before its matrix", site);
  if (col * int64_t{map.element_bytes} % 16 != 0) fault("misaligned address: a TMA box", site);
  for (int r = 0; r < map.box_rows; ++r) {
    const int64_t line = int64_t{row} + r;
    for (int first = 0; first < kBoxRowBytes; first += 16) {
      const int64_t left = line < map.rows ? (map.cols - col) * map.element_bytes - first : 0;
      const size_t bytes = std::clamp<int64_t>(left, 0, 16);
      auto* global = static_cast<std::byte*>(const_cast<void*>(map.data));
      if (bytes > 0) global += (line * map.ld + col) * map.element_bytes + first;
      move(shared_bytes(swizzle(box + r * kBoxRowBytes + first), 16, 16, site), global, bytes);
    }
  }
}

void start_load(Shared target, const TensorMap& map, int row, int col, Shared barrier, Site site) {
  for_each_chunk(map, row, col, target, site,
                 [&](std::byte* shared, std::byte* global, size_t bytes) {
                   if (bytes > 0) check_mapped(global, bytes, false, site);
                   std::fill_n(shared, 16, kPoison);
                 });
  Cluster::current().defer([=] {
    for_each_chunk(map, row, col, target, site,
                   [](std::byte* shared, std::byte* global, size_t bytes) {
                     std::memset(shared, 0, 16);
                     std::memcpy(shared, global, bytes);
                   });
    mbarrier_complete_bytes(barrier, map.box_rows * kBoxRowBytes, site);
  });
}

}  // namespace

void tma_load(Shared target, const TensorMap& map, int row, int col, Shared barrier, uint16_t ranks,
              Site site) {
  if (ranks == 0) return start_load(target, map, row, col, barrier, site);
  for (int rank = 0; ranks >> rank != 0; ++rank) {
    if ((ranks >> rank & 1) == 0) continue;
    start_load(shared_in_block(target, rank, site), map, row, col,
               shared_in_block(barrier, rank, site), site);
  }
}

void tma_store(const TensorMap& map, int row, int col, Shared source, Site site) {
  Cluster::current().thread().stores.add({map, row, col, source, site});
}

void tma_store_commit() { Cluster::current().thread().stores.commit(); }

void tma_store_wait(int pending) {
  for (const TmaStore& store : Cluster::current().thread().stores.take_all_but(pending)) {
    for_each_chunk(store.map, store.row, store.col, store.source, store.site,
                   [&](const std::byte* shared, std::byte* global, size_t bytes) {
                     if (bytes == 0) return;
                     check_mapped(global, bytes, true, store.site);
                     std::memcpy(global, shared, bytes);
                   });
  }
}

}  // namespace fp8check::emulator
