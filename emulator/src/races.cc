#include "races.h"

#include <fmt/core.h>

namespace fp8check::emulator {
namespace {

using Entry = History::Entry;

const char* name_of(Use use) {
  switch (use) {
    case Use::read: return "read";
    case Use::constant_read: return "read-only load";
    case Use::write: return "write";
    case Use::atomic: return "atomic";
    case Use::copy: return "cp.async";
    case Use::bulk_copy: return "TMA copy";
    case Use::mbarrier: return "mbarrier";
  }
  return "";
}

bool is_read(Use use) { return use == Use::read || use == Use::constant_read; }

std::string place_of(const Access& access) {
  return fmt::format("{} (block {}, thread {})", describe(access.site), access.block,
                     access.thread);
}

[[noreturn]] void race_at(const Access& access, const std::string& what) {
  fault(Fault::Kind::race, what, access.site, access.block, access.thread);
}

[[noreturn]] void report_race(const Access& earlier, const Access& later, const std::string& byte) {
  const char* const why = earlier.use == Use::constant_read || later.use == Use::constant_read
                              ? "and nothing may write during a launch what is loaded as read-only"
                          : earlier.use == Use::mbarrier ? "which lies there"
                          : earlier.stamp.time == kNever ? "which is still in flight"
                                                         : "and nothing orders the two";
  race_at(later, fmt::format("race: this {} of {} meets the {} at {}, {}", name_of(later.use), byte,
                             name_of(earlier.use), place_of(earlier), why));
}

std::string shared_byte(Shared address) {
  return fmt::format("byte {} of shared memory", offset_of(address));
}

/// A relaxed cluster barrier makes no write visible, but reads before it have ended.
bool has_ended(const Access& earlier, const ThreadClock& clock, const Cluster& cluster) {
  if (clock.knows(earlier.stamp)) return true;
  const bool in_this_cluster = earlier.stamp.time >= clock.since;
  if (is_read(earlier.use) && in_this_cluster && earlier.stamp.time < cluster.met_at) return true;
  return cluster.launch.flags.carry(earlier.stamp, clock);
}

/// Checks an access against its cell, and enters it. Returns which of its bytes have been written.
template <class Describe>
uint16_t watch(History& history, Cell& cell, uint16_t mask, const ThreadClock& clock,
               const Access& access, Describe describe_byte) {
  const Cluster& cluster = Cluster::current();
  const auto check = [&](const Entry& earlier) {
    if (access.use != Use::constant_read && has_ended(earlier.access, clock, cluster)) return;
    report_race(earlier.access, access, describe_byte());
  };

  uint16_t written = 0;
  history.for_each(cell.writes, mask, [&](const Entry& write) {
    check(write);
    written |= write.mask;
  });
  if (access.use != Use::atomic) history.for_each(cell.atomics, mask, check);
  if (!is_read(access.use)) history.for_each(cell.reads, mask, check);

  if (is_read(access.use)) {
    history.add(cell.reads, mask, access);
  } else if (access.use == Use::atomic) {
    history.add(cell.atomics, mask, access);
  } else {
    for (uint32_t* list : {&cell.writes, &cell.reads, &cell.atomics}) history.forget(*list, mask);
    history.add(cell.writes, mask, access);
  }
  return written & mask;
}

Block& owner_of(Shared address) { return Cluster::current().blocks()[rank_of(address)]; }
Cell& cell_of(Shared address) { return owner_of(address).cells[offset_of(address) / kCellBytes]; }

void watch_shared(const ThreadClock& clock, const Access& access, Shared address, size_t bytes,
                  bool may_be_unwritten) {
  const uint16_t mask = mask_of(address, bytes);
  const uint16_t written = watch(Cluster::current().launch.shared_history, cell_of(address), mask,
                                 clock, access, [&] { return shared_byte(address); });
  if (is_read(access.use) && written != mask && !may_be_unwritten) {
    // If the write is only late, it will name this read. If it never comes, this is the fault.
    Cluster::current().suspect(
        {Fault::Kind::unwritten_read,
         fault_text(fmt::format("reads {}, which nothing has written", shared_byte(address)),
                    access.site, access.block, access.thread)});
  }
}

bool is_watching() { return Cluster::current().launch.detects_races; }

}  // namespace

Access access_by(const Thread& thread, Use use, Site site) {
  return {use,
          static_cast<uint16_t>(thread.coordinates.thread.x),
          thread.coordinates.block.x,
          {thread.clock.thread, Cluster::current().launch.now},
          site};
}

Access access_in_flight(const Thread& thread, Use use, Site site) {
  Access access = access_by(thread, use, site);
  access.stamp.time = kNever;
  return access;
}

void watch_shared(const Thread& thread, const Access& access, Shared address, size_t bytes) {
  if (!is_watching()) return;
  watch_shared(thread.clock, access, address, bytes, false);
  // A copy that is in flight at a block's exit faults when it lands.
  if (access.stamp.time != kNever) watch_visit(thread, access, address);
}

void watch_shared(const LateRead& read, Shared address, size_t bytes) {
  if (!is_watching()) return;
  watch_shared(read.issue.clock, read.access, address, bytes, read.may_be_unwritten);

  // The copy engine and wgmma see a thread's write only through a fence, by it or by the issuer.
  Cluster& cluster = Cluster::current();
  cluster.launch.shared_history.for_each(
      cell_of(address).writes, mask_of(address, bytes), [&](const Entry& entry) {
        const Access& write = entry.access;
        if (write.use == Use::bulk_copy || write.stamp.time < read.issue.proxy_fence_at) return;
        const Block& block = cluster.blocks()[write.block % cluster.blocks().size()];
        if (write.stamp.time < block.threads[write.thread].proxy_fence_at) return;
        race_at(read.access,
                fmt::format("race: this read of {} meets the {} at {}, with no fence_async_proxy "
                            "between the two",
                            shared_byte(address), name_of(write.use), place_of(write)));
      });
}

void watch_global(const ThreadClock& clock, const Access& access, const void* address,
                  size_t bytes) {
  if (!is_watching()) return;
  Launch& launch = Cluster::current().launch;
  const auto at = reinterpret_cast<uintptr_t>(address);
  watch(launch.global_history, launch.global_cells.at(at), mask_of(at, bytes), clock, access,
        [&] { return Machine::current().describe_byte(address); });
}

void watch_landing(Shared address, size_t bytes, Stamp stamp) {
  Cluster::current().launch.shared_history.for_each(
      cell_of(address).writes, mask_of(address, bytes),
      [&](Entry& copy) { copy.access.stamp = stamp; });
}

void watch_visit(const Thread& thread, const Access& access, Shared address) {
  Block& owner = owner_of(address);
  if (is_watching() && &owner != thread.block) {
    owner.visits.insert_or_assign(access.stamp.agent, access);
  }
}

void watch_mbarrier(const Block& owner, const MBarrier& barrier, Site site) {
  if (!is_watching()) return;
  const Cluster& cluster = Cluster::current();
  const Thread& self = cluster.thread();
  const Access& init = barrier.init;
  if (self.clock.knows(init.stamp)) return;
  const Time fenced_at = owner.threads[init.thread].mbarrier_fence_at;
  if (init.stamp.time < fenced_at && fenced_at < cluster.met_at) return;
  fault(
      Fault::Kind::race,
      "race: nothing orders this use of an mbarrier after its initialisation at " + place_of(init),
      site);
}

void watch_exit(const Block& block) {
  if (block.visits.empty()) return;
  const Cluster& cluster = Cluster::current();
  ReleaseSet exited;
  for (const Thread& thread : block.threads) exited.add(thread.clock, cluster.launch.now);
  for (const auto& [agent, visit] : block.visits) {
    if (visit.stamp.time < std::max(exited.clock().agents[agent], cluster.met_at)) continue;
    race_at(visit, fmt::format("race: reaches into block {}, which may have exited by then",
                               block.threads.front().coordinates.block.x));
  }
}

}  // namespace fp8check::emulator
