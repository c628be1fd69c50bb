// The copy engine: boxes of a matrix to and from swizzled shared memory.
#include <algorithm>
#include <cstring>

#include "races.h"

namespace fp8check::emulator {
namespace {

constexpr int kBoxRowBytes = 128;

/// Sixteen bytes of a box, of which `bytes` are in the matrix.
struct Chunk {
  Shared address;
  std::byte* shared;
  std::byte* global;
  size_t bytes;
};

template <class Move>
void for_each_chunk(const TensorMap& map, BoxPlace at, Shared box, Site site, Move move) {
  shared_bytes(box, size_t{kBoxRowBytes} * map.box_rows, kBoxRowBytes, site);
  if (at.row < 0 || at.col < 0 || at.item < 0)
    fault(Fault::Kind::out_of_bounds, "a TMA box starts before its matrix", site);
  if (at.col * int64_t{map.element_bytes} % 16 != 0)
    fault(Fault::Kind::misaligned, "misaligned address: a TMA box", site);
  for (int r = 0; r < map.box_rows; ++r) {
    const int64_t line = int64_t{at.row} + r;
    for (int first = 0; first < kBoxRowBytes; first += 16) {
      const int64_t left = line < map.rows && at.item < map.items
                               ? (map.cols - at.col) * map.element_bytes - first
                               : 0;
      const size_t bytes = std::clamp<int64_t>(left, 0, 16);
      auto* global = static_cast<std::byte*>(const_cast<void*>(map.data));
      if (bytes > 0)
        global += (at.item * map.item_stride + line * map.ld + at.col) * map.element_bytes + first;
      const Shared address = swizzle(box + r * kBoxRowBytes + first);
      move(Chunk{address, shared_bytes(address, 16, 16, site), global, bytes});
    }
  }
}

void start_load(Shared target, const TensorMap& map, BoxPlace at, Shared barrier, Site site) {
  const Thread& self = Cluster::current().thread();
  const Agent agent = use_mbarrier(barrier, site).copies;
  const Access read = access_in_flight(self, Use::constant_read, site);
  const Access write = access_in_flight(self, Use::bulk_copy, site);
  for_each_chunk(map, at, target, site, [&](const Chunk& chunk) {
    if (chunk.bytes > 0) reach_global(self.clock, read, chunk.global, chunk.bytes);
    watch_shared(self, write, chunk.address, 16);
    std::fill_n(chunk.shared, 16, kPoison);
  });
  Cluster::current().defer([=] {
    const Stamp landed{agent, Cluster::current().launch.now};
    for_each_chunk(map, at, target, site, [&](const Chunk& chunk) {
      std::memset(chunk.shared, 0, 16);
      std::memcpy(chunk.shared, chunk.global, chunk.bytes);
      watch_landing(chunk.address, 16, landed);
    });
    mbarrier_complete_bytes(barrier, map.box_rows * kBoxRowBytes, site);
  });
}

}  // namespace

void tma_load(Shared target, const TensorMap& map, BoxPlace at, Shared barrier, uint16_t ranks,
              Site site) {
  if (ranks == 0) return start_load(target, map, at, barrier, site);
  for (int rank = 0; ranks >> rank != 0; ++rank) {
    if ((ranks >> rank & 1) == 0) continue;
    start_load(shared_in_block(target, rank, site), map, at, shared_in_block(barrier, rank, site),
               site);
  }
}

void tma_store(const TensorMap& map, BoxPlace at, Shared source, Site site) {
  Thread& self = Cluster::current().thread();
  self.stores.add({map, at, source, site, self.issue()});
}

void tma_store_commit() { Cluster::current().thread().stores.commit(); }

void tma_store_wait(int pending) {
  Thread& self = Cluster::current().thread();
  for (const TmaStore& store : self.stores.take_all_but(pending)) {
    const LateRead read{store.issue, access_by(self, Use::read, store.site), false};
    // The wait is for the source to have been read. The write ends only with the launch.
    const Access write = access_in_flight(self, Use::bulk_copy, store.site);
    const auto move = [&](const Chunk& chunk) {
      if (chunk.bytes == 0) return;
      watch_shared(read, chunk.address, chunk.bytes);
      reach_global(store.issue.clock, write, chunk.global, chunk.bytes);
      std::memcpy(chunk.global, chunk.shared, chunk.bytes);
    };
    for_each_chunk(store.map, store.at, store.source, store.site, move);
  }
}

}  // namespace fp8check::emulator
