// Checked access to global and shared memory, and cp.async. Every access passes through here.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "cluster.h"

namespace fp8check::emulator {
namespace {

// As on Hopper, a shared address holds its block's rank, and the first kilobyte is reserved.
constexpr int kRankShift = 24;
constexpr Shared kOffsetMask = (1U << kRankShift) - 1;
constexpr Shared kReserved = 1024;

}  // namespace

void check_mapped(const void* address, size_t bytes, bool write, Site site) {
  const Machine& machine = Machine::current();
  if (!machine.allows(address, bytes, write)) fault(machine.objection(address, bytes, write), site);
}

void check_global(const void* address, size_t bytes, bool write, Site site) {
  if (const size_t skew = reinterpret_cast<uintptr_t>(address) % bytes; skew != 0) {
    fault(fmt::format("misaligned address: a {}-byte {} is {} past a multiple of its size", bytes,
                      write ? "write" : "read", skew),
          site);
  }
  check_mapped(address, bytes, write, site);
}

Shared shared_base() { return Cluster::current().thread().block->rank << kRankShift | kReserved; }

Shared shared_in_block(Shared address, int rank, Site site) {
  if (rank < 0 || rank >= std::ssize(Cluster::current().blocks())) {
    fault(fmt::format("the cluster has no block {}", rank), site);
  }
  return rank << kRankShift | (address & kOffsetMask);
}

Block& block_of(Shared address, Site site) {
  std::vector<Block>& blocks = Cluster::current().blocks();
  const size_t rank = address >> kRankShift;
  if (rank >= blocks.size()) fault(fmt::format("{:#x} is no shared address", address), site);
  if (blocks[rank].running == 0)
    fault("reaches the shared memory of a block that has exited", site);
  return blocks[rank];
}

std::byte* shared_bytes(Shared address, size_t bytes, size_t alignment, Site site) {
  std::vector<std::byte>& memory = block_of(address, site).shared;
  const int64_t offset = int64_t{address & kOffsetMask} - kReserved;
  if (offset < 0 || offset + bytes > memory.size()) {
    fault(fmt::format("out-of-bounds {}-byte access at byte {} of shared memory, which has {}",
                      bytes, offset, memory.size()),
          site);
  }
  if (offset % alignment != 0) {
    fault(fmt::format("misaligned address: byte {} of shared memory is no multiple of {}", offset,
                      alignment),
          site);
  }
  return memory.data() + offset;
}

void read_shared(Shared address, void* value, size_t bytes, Site site) {
  std::memcpy(value, shared_bytes(address, bytes, bytes, site), bytes);
}

void write_shared(Shared address, const void* value, size_t bytes, Site site) {
  std::memcpy(shared_bytes(address, bytes, bytes, site), value, bytes);
}

void cp_async(Shared target, const void* source, int bytes, int source_bytes, Site site) {
  if (source_bytes < 0 || source_bytes > bytes) fault("cp.async reads more than it writes", site);
  if (reinterpret_cast<uintptr_t>(source) % bytes != 0) {
    fault(fmt::format("misaligned address: the source of a {}-byte cp.async", bytes), site);
  }
  AsyncCopy copy{target, bytes, {}, site};
  if (source_bytes > 0) {
    check_mapped(source, source_bytes, false, site);
    std::memcpy(copy.data.data(), source, source_bytes);
  }
  std::fill_n(shared_bytes(target, bytes, bytes, site), bytes, kPoison);
  Cluster::current().thread().copies.add(copy);
}

void land(const std::vector<AsyncCopy>& copies) {
  for (const AsyncCopy& copy : copies) {
    write_shared(copy.target, copy.data.data(), copy.bytes, copy.site);
  }
}

void cp_async_commit() { Cluster::current().thread().copies.commit(); }

void cp_async_wait(int pending) { land(Cluster::current().thread().copies.take_all_but(pending)); }

}  // namespace fp8check::emulator
