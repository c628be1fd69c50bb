#include "accesses.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "races.h"

namespace fp8check::emulator {

namespace {

bool is_write(Use use) {
  return use != Use::read && use != Use::constant_read && use != Use::strong_read;
}

/// Our own kernels may not even store one value from two threads.
Use use_of_store(const void* target, const void* value, size_t bytes) {
  const bool repeats = !Cluster::current().is_strict() && std::memcmp(target, value, bytes) == 0;
  return repeats ? Use::repeat : Use::write;
}

/// The thread need not have waited itself, if it is ordered after one that has.
void check_early_read(const void* address, Site site) {
  Launch& launch = Cluster::current().launch;
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(launch.late_input.data());
  if (offset >= launch.late_input.size()) return;
  Thread& self = Cluster::current().thread();
  const auto is_known = [&](Stamp wait) {
    return self.clock.knows(wait) || launch.flags.carry(wait, self.clock);
  };
  const std::vector<Stamp>& waits = launch.waits_for_earlier_grid;
  self.is_after_earlier_grid =
      self.is_after_earlier_grid || std::any_of(waits.rbegin(), waits.rend(), is_known);
  if (self.is_after_earlier_grid) return;
  fault(Fault::Kind::race,
        fmt::format("race: this read of {} meets the previous kernel's write. The launch is "
                    "dependent, and no griddepcontrol.wait came first",
                    Machine::current().describe_byte(address)),
        site);
}

}  // namespace

void wait_for_earlier_grid() {
  Cluster& cluster = Cluster::current();
  if (cluster.launch.late_input.empty()) return;
  cluster.thread().is_after_earlier_grid = true;
  cluster.launch.waits_for_earlier_grid.push_back(cluster.stamp(cluster.thread().clock.thread));
}

bool check_bounds(const void* address, size_t bytes, size_t alignment, bool writes, Site site) {
  if (const size_t skew = reinterpret_cast<uintptr_t>(address) & (alignment - 1); skew != 0) {
    fault(Fault::Kind::misaligned,
          fmt::format("misaligned address: a {}-byte {} is {} past a multiple of {}", bytes,
                      writes ? "write" : "read", skew, alignment),
          site);
  }
  using Permission = Machine::Permission;
  const Machine& machine = Machine::current();
  const Permission permission = machine.permission(address, bytes);
  if (permission < (writes ? Permission::write : Permission::read))
    fault(Fault::Kind::out_of_bounds, machine.objection(address, bytes, writes), site);
  if (!writes) check_early_read(address, site);
  return permission == Permission::write;
}

void reach_global(const ThreadClock& clock, const Access& access, const void* address,
                  size_t bytes) {
  if (check_bounds(address, bytes, 1, is_write(access.use), access.site))
    watch_global(clock, access, address, bytes);
}

void check_global(const void* address, size_t bytes, Use use, Site site) {
  if (!check_bounds(address, bytes, bytes, is_write(use), site)) return;
  const Cluster& cluster = Cluster::current();
  const Thread& self = cluster.thread();
  const bool lasts = use == Use::constant_read && cluster.is_strict();
  watch_global(self.clock, (lasts ? access_in_flight : access_by)(self, use, site), address, bytes);
  if (use == Use::atomic && cluster.is_strict())
    synchronize_through(reinterpret_cast<uintptr_t>(address), use, {});
}

void store_global(void* address, const void* value, size_t bytes, Site site) {
  check_bounds(address, bytes, bytes, true, site);
  const Thread& self = Cluster::current().thread();
  watch_global(self.clock, access_by(self, use_of_store(address, value, bytes), site), address,
               bytes);
  std::memcpy(address, value, bytes);
}

void synchronize_through(uint64_t word, Use use, Ordering ordering) {
  Launch& launch = Cluster::current().launch;
  if (!launch.detects_races) return;
  Thread& self = Cluster::current().thread();
  Signals& signals = self.clock.signals;
  const Signal* const held = launch.flags.held_by(word);
  if (use != Use::strong_write) {
    const Signal*& learnt = ordering.acquires ? signals.acquired : signals.seen;
    learnt = unite(learnt, held);
  }
  if (use == Use::strong_read) return;
  const Signal* const sent =
      ordering.releases ? launch.flags.release(self.issue().clock) : signals.fenced;
  if (sent != nullptr) launch.flags.store(word, unite(held, sent));
}

void fence() {
  Thread& self = Cluster::current().thread();
  Signals& signals = self.clock.signals;
  signals.acquired = unite(signals.acquired, std::exchange(signals.seen, nullptr));
  signals.fenced = Cluster::current().launch.flags.release(self.issue().clock);
}

void fence_async_proxy() {
  Cluster::current().thread().proxy_fences.push_back(Cluster::current().launch.tick());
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

void store_shared(const Thread& thread, Shared address, const void* value, size_t bytes,
                  Site site) {
  std::byte* const data = shared_bytes(address, bytes, bytes, site);
  watch_shared(thread, access_by(thread, use_of_store(data, value, bytes), site), address, bytes);
  std::memcpy(data, value, bytes);
}

void write_shared(Shared address, const void* value, size_t bytes, Site site) {
  store_shared(Cluster::current().thread(), address, value, bytes, site);
}

void cp_async(Shared target, const void* source, int bytes, int source_bytes, Site site) {
  if (source_bytes < 0 || source_bytes > bytes)
    fault(Fault::Kind::bad_instruction, "cp.async reads more than it writes", site);
  Cluster& cluster = Cluster::current();
  if (reinterpret_cast<uintptr_t>(source) % bytes != 0 &&
      (source_bytes > 0 || cluster.is_strict())) {
    fault(Fault::Kind::misaligned,
          fmt::format("misaligned address: the source of a {}-byte cp.async", bytes), site);
  }
  Thread& self = cluster.thread();
  AsyncCopy copy{target, bytes, {}, site};
  if (source_bytes > 0) {
    reach_global(self.clock,
                 cluster.is_strict() ? access_in_flight(self, Use::constant_read, site)
                                     : access_by(self, Use::read, site),
                 source, source_bytes);
    std::memcpy(copy.data.data(), source, source_bytes);
  }
  std::fill_n(reach_shared(self, access_in_flight(self, Use::copy, site), target, bytes), bytes,
              kPoison);
  self.copies.add(copy);
}

bool is_abandoned() {
  Cluster& cluster = Cluster::current();
  return !cluster.is_strict() && cluster.blocks().size() == 1 && cluster.has_ended();
}

void land(const std::vector<AsyncCopy>& copies, Agent agent) {
  for (const AsyncCopy& copy : copies) {
    std::memcpy(shared_bytes(copy.target, copy.bytes, copy.bytes, copy.site), copy.data.data(),
                copy.bytes);
    watch_landing(copy.target, copy.bytes, Cluster::current().stamp(agent));
  }
}

void cp_async_commit() { Cluster::current().thread().copies.commit(); }

void cp_async_wait(int pending) {
  Thread& self = Cluster::current().thread();
  land(self.copies.take_all_but(pending), self.clock.thread);
}

}  // namespace fp8check::emulator
