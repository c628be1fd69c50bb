// Checked access to global and shared memory, and cp.async. Every access passes through here.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "races.h"

namespace fp8check::emulator {

void reach_global(const ThreadClock& clock, const Access& access, const void* address,
                  size_t bytes) {
  const Machine& machine = Machine::current();
  // Only what kernels may write can be raced on.
  if (machine.allows(address, bytes, true)) return watch_global(clock, access, address, bytes);
  const bool write = access.use != Use::read && access.use != Use::constant_read;
  if (write || !machine.allows(address, bytes, false)) {
    fault(Fault::Kind::out_of_bounds, machine.objection(address, bytes, write), access.site);
  }
}

void check_global(const void* address, size_t bytes, Use use, Site site) {
  if (const size_t skew = reinterpret_cast<uintptr_t>(address) % bytes; skew != 0) {
    const bool read = use == Use::read || use == Use::constant_read;
    fault(Fault::Kind::misaligned,
          fmt::format("misaligned address: a {}-byte {} is {} past a multiple of its size", bytes,
                      read ? "read" : "write", skew),
          site);
  }
  Launch& launch = Cluster::current().launch;
  Thread& self = Cluster::current().thread();
  if (use == Use::atomic) launch.flags.pass(address, self.fenced, launch.tick(), self.flags_seen);
  const auto make = use == Use::constant_read ? access_in_flight : access_by;
  reach_global(self.clock, make(self, use, site), address, bytes);
  if (use == Use::atomic) launch.tick();  // No other access may pass for the signal.
}

void fence() {
  Thread& self = Cluster::current().thread();
  if (self.flags_seen.size() > 0) {
    const auto acquired = std::make_shared<VectorClock>(*self.clock.acquired);
    acquired->flags.join(self.flags_seen);
    self.clock.acquired = acquired;
  }
  self.fenced = self.issue().clock;
}

void fence_async_proxy() {
  Cluster::current().thread().proxy_fence_at = Cluster::current().launch.tick();
}

Shared shared_base() { return Cluster::current().thread().block->rank << kRankShift | kReserved; }

Shared shared_in_block(Shared address, int rank, Site site) {
  if (rank < 0 || rank >= std::ssize(Cluster::current().blocks())) {
    fault(Fault::Kind::out_of_bounds, fmt::format("the cluster has no block {}", rank), site);
  }
  return rank << kRankShift | (address & kOffsetMask);
}

Block& block_of(Shared address, Site site) {
  std::vector<Block>& blocks = Cluster::current().blocks();
  const size_t rank = rank_of(address);
  if (rank >= blocks.size())
    fault(Fault::Kind::out_of_bounds, fmt::format("{:#x} is no shared address", address), site);
  if (blocks[rank].running == 0) {
    fault(Fault::Kind::race, "reaches the shared memory of a block that has exited", site);
  }
  return blocks[rank];
}

std::byte* shared_bytes(Shared address, size_t bytes, size_t alignment, Site site) {
  std::vector<std::byte>& memory = block_of(address, site).shared;
  const int64_t offset = offset_of(address);
  if (offset < 0 || offset + bytes > memory.size()) {
    fault(Fault::Kind::out_of_bounds,
          fmt::format("out-of-bounds {}-byte access at byte {} of shared memory, which has {}",
                      bytes, offset, memory.size()),
          site);
  }
  if ((offset & (alignment - 1)) != 0) {
    fault(Fault::Kind::misaligned,
          fmt::format("misaligned address: byte {} of shared memory is no multiple of {}", offset,
                      alignment),
          site);
  }
  return memory.data() + offset;
}

std::byte* reach_shared(const Thread& thread, const Access& access, Shared address, size_t bytes) {
  std::byte* const data = shared_bytes(address, bytes, bytes, access.site);
  watch_shared(thread, access, address, bytes);
  return data;
}

void read_shared(Shared address, void* value, size_t bytes, Site site) {
  const Thread& self = Cluster::current().thread();
  std::memcpy(value, reach_shared(self, access_by(self, Use::read, site), address, bytes), bytes);
}

void write_shared(Shared address, const void* value, size_t bytes, Site site) {
  const Thread& self = Cluster::current().thread();
  std::memcpy(reach_shared(self, access_by(self, Use::write, site), address, bytes), value, bytes);
}

void cp_async(Shared target, const void* source, int bytes, int source_bytes, Site site) {
  if (source_bytes < 0 || source_bytes > bytes)
    fault(Fault::Kind::bad_instruction, "cp.async reads more than it writes", site);
  if (reinterpret_cast<uintptr_t>(source) % bytes != 0) {
    fault(Fault::Kind::misaligned,
          fmt::format("misaligned address: the source of a {}-byte cp.async", bytes), site);
  }
  Thread& self = Cluster::current().thread();
  AsyncCopy copy{target, bytes, {}, site};
  if (source_bytes > 0) {
    reach_global(self.clock, access_in_flight(self, Use::constant_read, site), source,
                 source_bytes);
    std::memcpy(copy.data.data(), source, source_bytes);
  }
  std::fill_n(reach_shared(self, access_in_flight(self, Use::copy, site), target, bytes), bytes,
              kPoison);
  self.copies.add(copy);
}

void land(const std::vector<AsyncCopy>& copies, Agent agent) {
  for (const AsyncCopy& copy : copies) {
    std::memcpy(shared_bytes(copy.target, copy.bytes, copy.bytes, copy.site), copy.data.data(),
                copy.bytes);
    watch_landing(copy.target, copy.bytes, {agent, Cluster::current().launch.now});
  }
}

void cp_async_commit() { Cluster::current().thread().copies.commit(); }

void cp_async_wait(int pending) {
  Thread& self = Cluster::current().thread();
  land(self.copies.take_all_but(pending), self.clock.thread);
}

}  // namespace fp8check::emulator
