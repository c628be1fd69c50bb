#include "tma.h"

#include <algorithm>
#include <cstring>

#include "accesses.h"
#include "barriers.h"
#include "races.h"

namespace fp8check::emulator {
namespace {

constexpr uint32_t kChunkBytes = 16;
constexpr size_t kBoxAlignment = 128;
/// What the copy engine repeats for a NaN, which is one in every format of 16 bits or more.
constexpr uint16_t kFillNan = 0x7FF7;

void check_map(const TiledMap& map, Site site) {
  if (const char* const objection = map.objection()) {
    fault(Fault::Kind::bad_instruction, std::string("its tensor map is not valid: ") + objection,
          site);
  }
  const auto steps = std::span(map.steps).first(map.rank);
  if (map.interleave != 0 || std::ranges::max(steps) > 1 ||
      map.element >= TiledMap::Element::tf32) {
    unsupported("a tensor map with an interleave, element strides or rounding to TF32", site);
  }
  if (map.swizzle != 0 && map.box[0] * map.element_bytes() != 16U << map.swizzle)
    unsupported("a box whose rows are narrower than its swizzle", site);
}

void start_load(std::vector<Chunk> chunks, bool fills_with_nan, Shared barrier, Site site) {
  Cluster& cluster = Cluster::current();
  const Thread& self = cluster.thread();
  const Agent agent = use_mbarrier(barrier, site).copies;
  Access read = access_in_flight(self, Use::constant_read, site);
  if (!cluster.is_strict()) {
    read.use = Use::read;
    read.stamp = cluster.stamp(agent);
  }
  const Access write = access_in_flight(self, Use::bulk_copy, site);
  for (const Chunk& chunk : chunks) {
    if (chunk.bytes > 0) reach_global(self.clock, read, chunk.global, chunk.bytes);
    std::fill_n(reach_shared(self, write, chunk.address, kChunkBytes), kChunkBytes, kPoison);
  }
  cluster.defer([=, chunks = std::move(chunks)] {
    if (is_abandoned()) return;
    const Stamp landed = Cluster::current().stamp(agent);
    std::array<uint16_t, kChunkBytes / 2> fill;
    fill.fill(fills_with_nan ? kFillNan : 0);
    for (const Chunk& chunk : chunks) {
      std::byte* const target = shared_bytes(chunk.address, kChunkBytes, kChunkBytes, site);
      std::memcpy(target, fill.data(), kChunkBytes);
      std::copy_n(chunk.global, chunk.bytes, target);
      watch_landing(chunk.address, kChunkBytes, landed);
    }
    mbarrier_complete_bytes(barrier, std::ssize(chunks) * kChunkBytes, site);
  });
}

std::vector<Chunk> chunks_of_box(const TensorMap& map, BoxPlace at, Shared box, Site site) {
  if (at.row < 0 || at.col < 0 || at.item < 0)
    fault(Fault::Kind::out_of_bounds, "a TMA box starts before its matrix", site);
  const auto size = [](int64_t count) { return static_cast<uint64_t>(count); };
  const TiledMap tiled{
      .address = reinterpret_cast<uintptr_t>(map.data),
      .rank = 3,
      .element = map.element_bytes == 1   ? TiledMap::Element::u8
                 : map.element_bytes == 2 ? TiledMap::Element::u16
                                          : TiledMap::Element::f32,
      .swizzle = 3,
      .sizes = {size(map.cols), size(map.rows), size(map.items)},
      .strides = {size(map.ld * map.element_bytes), size(map.item_stride * map.element_bytes)},
      .box = {128U / map.element_bytes, static_cast<uint32_t>(map.box_rows), 1}};
  return chunks_of_box(tiled, {at.col, at.row, at.item}, box, site);
}

}  // namespace

std::vector<Chunk> chunks_of_box(const TiledMap& map, const BoxCorner& corner, Shared box,
                                 Site site) {
  check_map(map, site);
  const int64_t element = map.element_bytes();
  const int64_t row_bytes = map.box[0] * element;
  int64_t rows = 1;
  for (int i = 1; i < map.rank; ++i) rows *= map.box[i];
  shared_bytes(box, rows * row_bytes, kBoxAlignment, site);
  if (corner[0] * element % kChunkBytes != 0)
    fault(Fault::Kind::misaligned, "misaligned address: a TMA box", site);

  std::vector<Chunk> chunks;
  chunks.reserve(rows * row_bytes / kChunkBytes);
  for (int64_t row = 0; row < rows; ++row) {
    uint64_t line = map.address;
    auto line_bytes = static_cast<int64_t>(map.sizes[0] * element);
    int64_t rest = row;
    for (int i = 1; i < map.rank; rest /= map.box[i++]) {
      const uint64_t index = corner[i] + rest % map.box[i];
      if (index >= map.sizes[i]) line_bytes = 0;
      line += index * map.strides[i - 1];
    }
    for (int64_t first = 0; first < row_bytes; first += kChunkBytes) {
      const int64_t at = corner[0] * element + first;
      const int64_t bytes = at < 0 ? 0 : std::clamp<int64_t>(line_bytes - at, 0, kChunkBytes);
      chunks.push_back({swizzle(box + row * row_bytes + first, map.swizzle),
                        static_cast<uint32_t>(bytes), std::bit_cast<std::byte*>(line + at)});
    }
  }
  return chunks;
}

std::vector<Chunk> chunks_of_run(void* global, Shared shared, uint32_t bytes, Site site) {
  if (bytes % kChunkBytes != 0 || reinterpret_cast<uintptr_t>(global) % kChunkBytes != 0)
    fault(Fault::Kind::misaligned, "misaligned address: a bulk copy goes 16 bytes at a time", site);
  shared_bytes(shared, bytes, kChunkBytes, site);
  std::vector<Chunk> chunks;
  for (uint32_t at = 0; at < bytes; at += kChunkBytes)
    chunks.push_back({shared + at, kChunkBytes, static_cast<std::byte*>(global) + at});
  return chunks;
}

void bulk_load(const std::vector<Chunk>& chunks, bool fills_with_nan, Shared barrier,
               uint16_t ranks, Site site) {
  if (ranks == 0) return start_load(chunks, fills_with_nan, barrier, site);
  for (int rank = 0; ranks >> rank != 0; ++rank) {
    if ((ranks >> rank & 1) == 0) continue;
    std::vector<Chunk> theirs = chunks;
    for (Chunk& chunk : theirs) chunk.address = shared_in_block(chunk.address, rank, site);
    start_load(std::move(theirs), fills_with_nan, shared_in_block(barrier, rank, site), site);
  }
}

void bulk_store(std::vector<Chunk> chunks, Reduction reduction, Site site) {
  Thread& self = Cluster::current().thread();
  self.stores.add({std::move(chunks), std::move(reduction), site, self.issue()});
}

void finish_bulk_stores(Thread& thread, const std::vector<BulkStore>& stores) {
  Cluster& cluster = Cluster::current();
  for (const BulkStore& store : stores) {
    if (!thread.stores_agent) thread.stores_agent = cluster.add_agent();
    const LateRead read{store.issue, access_by(thread, Use::read, store.site), false};
    Access write =
        access_by(thread, store.reduction ? Use::strong_write : Use::bulk_copy, store.site);
    write.stamp.agent = *thread.stores_agent;
    for (const Chunk& chunk : store.chunks) {
      if (chunk.bytes == 0) continue;
      const std::byte* const source =
          shared_bytes(chunk.address, kChunkBytes, kChunkBytes, store.site);
      watch_shared(read, chunk.address, chunk.bytes);
      // CUTLASS has every lane of a warp issue the same store.
      if (!store.reduction && !cluster.is_strict()) {
        check_bounds(chunk.global, chunk.bytes, 1, true, store.site);
        write.use =
            std::memcmp(chunk.global, source, chunk.bytes) == 0 ? Use::repeat : Use::bulk_copy;
      }
      reach_global(store.issue.clock, write, chunk.global, chunk.bytes);
      if (store.reduction) {
        store.reduction(chunk.global, source, chunk.bytes);
      } else {
        std::memcpy(chunk.global, source, chunk.bytes);
      }
    }
  }
}

void bulk_store_wait(int64_t pending, bool for_writes) {
  Cluster& cluster = Cluster::current();
  Thread& self = cluster.thread();
  finish_bulk_stores(self, self.stores.take_all_but(pending));
  if (!for_writes || !self.stores_agent) return;
  ReleaseSet written;
  written.add(*self.stores_agent, cluster.launch.tick());
  PublishedClock(written).acquire_into(self.clock);
}

void send_to_block(Shared target, std::span<const std::byte> data, Shared barrier, Site site) {
  Cluster& cluster = Cluster::current();
  const Thread& self = cluster.thread();
  MBarrier& state = use_mbarrier(barrier, site);
  // Whoever sees the bytes arrive knows that their source has been read.
  state.released.add(self.clock, cluster.launch.tick());
  const Access write = access_in_flight(self, Use::bulk_copy, site);
  std::vector<AsyncCopy> copies;
  for (size_t at = 0; at < data.size(); at += kChunkBytes) {
    const size_t bytes = std::min<size_t>(kChunkBytes, data.size() - at);
    AsyncCopy& copy = copies.emplace_back(
        AsyncCopy{static_cast<Shared>(target + at), static_cast<int>(bytes), {}, site});
    std::copy_n(&data[at], bytes, copy.data.begin());
    std::fill_n(reach_shared(self, write, copy.target, bytes), bytes, kPoison);
  }
  cluster.defer([=, agent = state.copies, bytes = std::ssize(data)] {
    land(copies, agent);
    mbarrier_complete_bytes(barrier, bytes, site);
  });
}

void copy_to_block(Shared target, Shared source, uint32_t bytes, Shared barrier, Site site) {
  const Thread& self = Cluster::current().thread();
  const Issue issue = self.issue();
  const LateRead read{issue, access_by(self, Use::read, site), false};
  for (const Chunk& chunk : chunks_of_run(nullptr, source, bytes, site))
    watch_shared(read, chunk.address, kChunkBytes);
  send_to_block(target, {shared_bytes(source, bytes, kChunkBytes, site), bytes}, barrier, site);
}

void tma_load(Shared target, const TensorMap& map, BoxPlace at, Shared barrier, uint16_t ranks,
              Site site) {
  bulk_load(chunks_of_box(map, at, target, site), false, barrier, ranks, site);
}

void tma_store(const TensorMap& map, BoxPlace at, Shared source, Site site) {
  bulk_store(chunks_of_box(map, at, source, site), {}, site);
}

void tma_add(const TensorMap& map, BoxPlace at, Shared source, Site site) {
  const auto add = [](std::byte* target, const std::byte* values, size_t bytes) {
    auto* const totals = reinterpret_cast<float*>(target);
    std::array<float, kChunkBytes / sizeof(float)> terms;
    std::memcpy(terms.data(), values, bytes);
    for (size_t i = 0; i < bytes / sizeof(float); ++i) totals[i] += terms[i];
  };
  bulk_store(chunks_of_box(map, at, source, site), add, site);
}

void tma_store_commit() { Cluster::current().thread().stores.commit(); }

void tma_store_wait(int pending) { bulk_store_wait(pending, false); }

}  // namespace fp8check::emulator
