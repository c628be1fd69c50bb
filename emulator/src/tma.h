// The copy engine: boxes of a tensor, and plain runs of bytes, to and from shared memory.
#pragma once

#include <span>

#include "fp8check/emulator/tiled_map.h"
#include "threads.h"

namespace fp8check::emulator {

using BoxCorner = std::array<int32_t, TiledMap::kMaxRank>;

std::vector<Chunk> chunks_of_box(const TiledMap& map, const BoxCorner& corner, Shared box,
                                 Site site);
std::vector<Chunk> chunks_of_run(void* global, Shared shared, uint32_t bytes, Site site);

/// `ranks` is a mask of the cluster's blocks, or 0 for the one that the addresses name.
void bulk_load(const std::vector<Chunk>& chunks, bool fills_with_nan, Shared barrier,
               uint16_t ranks, Site site);
void bulk_store(std::vector<Chunk> chunks, Reduction reduction, Site site);
/// With `for_writes`, the thread may then read the targets too, and not only reuse the sources.
void bulk_store_wait(int64_t pending, bool for_writes);
void finish_bulk_stores(Thread& thread, const std::vector<BulkStore>& stores);

/// To the shared memory of any block of the cluster, in pieces of at most 16 bytes.
void send_to_block(Shared target, std::span<const std::byte> data, Shared barrier, Site site);
void copy_to_block(Shared target, Shared source, uint32_t bytes, Shared barrier, Site site);

}  // namespace fp8check::emulator
