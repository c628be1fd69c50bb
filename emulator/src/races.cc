#include "races.h"

#include <fmt/core.h>

namespace fp8check::emulator {
namespace {

using Entry = History::Entry;

const char* name_of(Use use) {
  switch (use) {
    case Use::read: return "read";
    case Use::constant_read: return "read-only load";
    case Use::write:
    case Use::repeat: return "write";
    case Use::strong_read: return "volatile or atomic read";
    case Use::strong_write: return "volatile or atomic write";
    case Use::atomic: return "atomic";
    case Use::copy: return "cp.async";
    case Use::bulk_copy: return "TMA copy";
    case Use::mbarrier: return "mbarrier";
  }
  return "";
}

bool is_plain_read(Use use) { return use == Use::read || use == Use::constant_read; }
bool is_strong(Use use) {
  return use == Use::atomic || use == Use::strong_read || use == Use::strong_write;
}

std::string place_of(const Access& access) {
  return describe(access.site, access.block(), access.thread);
}

[[noreturn]] void race_at(const Access& access, const std::string& what) {
  fault(Fault::Kind::race, what, access.site, access.block(), access.thread);
}

[[noreturn]] void report_race(const Access& earlier, const Access& later, const std::string& byte) {
  const bool is_read_only = later.use == Use::constant_read ||
                            (earlier.use == Use::constant_read && earlier.stamp.time == kNever);
  const char* const why = is_read_only
                              ? "and nothing may write during a launch what is loaded as read-only"
                          : earlier.stamp.time != kNever ? "and nothing orders the two"
                          : earlier.use == Use::mbarrier ? "which lies there"
                                                         : "which is still in flight";
  race_at(later, fmt::format("race: this {} of {} meets the {} at {}, {}", name_of(later.use), byte,
                             name_of(earlier.use), place_of(earlier), why));
}

std::string shared_byte(Shared address) {
  return fmt::format("byte {} of shared memory", offset_of(address));
}

bool has_ended(const Access& earlier, const ThreadClock& clock, Launch& launch) {
  const Stamp stamp = earlier.stamp;
  if (clock.knows(stamp)) return true;
  if (is_plain_read(earlier.use) && stamp.cluster == clock.cluster) {
    // A relaxed cluster barrier makes no write visible, but reads before it have ended.
    if (stamp.time < clock.met_at) return true;
    // Nor does an instruction of the whole warp, and PTX counts on the same.
    const Agent warp = warp_agent(earlier.rank, earlier.thread / kWarpSize, launch.grid);
    if (!launch.grid.is_strict && stamp.agent == warp + 1 + earlier.thread % kWarpSize &&
        clock.knows({stamp.cluster, warp, stamp.time})) {
      return true;
    }
  }
  return launch.flags.carry(stamp, clock);
}

/// Checks an access against its cell, and enters it. Returns which of its bytes have been written.
template <class Describe>
uint16_t watch(History& history, Cell& cell, uint16_t mask, const ThreadClock& clock, Access access,
               Describe describe_byte) {
  Launch& launch = Cluster::current().launch;
  const auto is_over = [&](const Entry& entry) { return has_ended(entry.access, clock, launch); };
  const auto check = [&](const Entry& earlier) {
    if (!is_over(earlier)) report_race(earlier.access, access, describe_byte());
  };

  // Most stores of a loop replace the last round's, which is quicker done in place.
  if ((access.use == Use::write || access.use == Use::repeat) && cell.atomics == 0) {
    Entry* const last = history.sole_write(cell.writes, mask);
    if (last != nullptr && is_over(*last) &&
        !history.any_of(cell.reads, mask, std::not_fn(is_over))) {
      history.forget(cell.reads, mask);
      last->access = access;
      last->access.use = Use::write;
      return mask;
    }
  }

  // Threads may store one value side by side. Any of those stores then stands for the others.
  if (access.use == Use::repeat) {
    const auto is_beside = [&](const Entry& other) {
      return !is_plain_read(other.access.use) && other.access.stamp.time != kNever &&
             !is_over(other);
    };
    if (history.any_of(cell.writes, mask, is_beside) ||
        history.any_of(cell.reads, mask, is_beside)) {
      history.thin_out(cell.reads, clock.cluster);
      history.add(cell.reads, mask, access);
      return mask;
    }
    access.use = Use::write;
  }
  const bool reads = is_plain_read(access.use) || access.use == Use::strong_read;
  const auto is_repeated = [&](uint16_t bytes) {
    return history.any_of(cell.reads, bytes, [&](const Entry& other) {
      if (other.access.use == Use::repeat && is_over(other)) bytes &= ~other.mask;
      return bytes == 0;
    });
  };

  uint16_t written = 0;
  history.for_each(cell.writes, mask, [&](const Entry& write) {
    written |= write.mask;
    if (access.use != Use::constant_read &&
        (is_over(write) || (reads && is_repeated(write.mask & mask)))) {
      return;
    }
    report_race(write.access, access, describe_byte());
  });
  if (!is_strong(access.use)) {
    // Whoever has read a word atomically comes after the atomics that gave it its value.
    uint16_t unobserved = mask;
    history.any_of(cell.atomics, mask, [&](const Entry& atomic) {
      if ((atomic.mask & unobserved) == 0) return false;
      if (reads && atomic.access.use == Use::strong_read && !is_over(atomic)) return false;
      check(atomic);
      if (atomic.access.use != Use::strong_write) unobserved &= ~atomic.mask;
      return unobserved == 0;
    });
  }
  if (!reads) history.for_each(cell.reads, mask, check);

  if (is_strong(access.use)) {
    history.add(cell.atomics, mask, access);
  } else if (reads) {
    if ((mask & ~cell.read_for_good) == 0) return written & mask;
    const uint16_t by_others = history.thin_out(cell.reads, clock.cluster);
    // Those clusters have ended, and released nothing.
    if (!launch.has_overlapped && launch.flags.is_unused()) cell.read_for_good |= by_others;
    if ((mask & ~cell.read_for_good) != 0) history.add(cell.reads, mask, access);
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
  Cluster& cluster = Cluster::current();
  const uint16_t written = watch(cluster.shared_history, cell_of(address), mask, clock, access,
                                 [&] { return shared_byte(address); });
  if (written != mask && is_plain_read(access.use) && !may_be_unwritten && cluster.is_strict()) {
    // If the write is only late, it will name this read. If it never comes, this is the fault.
    cluster.suspect(
        {Fault::Kind::unwritten_read, fmt::format("{}: reads {}, which nothing has written",
                                                  place_of(access), shared_byte(address))});
  }
}

bool is_watching() { return Cluster::current().launch.detects_races; }

}  // namespace

Access access_by(const Thread& thread, Use use, Site site) {
  return {use,
          static_cast<uint8_t>(thread.block->rank),
          static_cast<uint16_t>(thread.coordinates.thread.x),
          {thread.clock.cluster, thread.clock.thread, Cluster::current().launch.now},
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
  if (access.stamp.time != kNever && rank_of(address) != access.rank)
    watch_visit(thread, access, address);
}

void watch_shared(const LateRead& read, Shared address, size_t bytes) {
  if (!is_watching()) return;
  watch_shared(read.issue.clock, read.access, address, bytes, read.may_be_unwritten);

  // The copy engine and wgmma see a thread's write only through a fence, by it or by the issuer.
  Cluster& cluster = Cluster::current();
  cluster.shared_history.for_each(
      cell_of(address).writes, mask_of(address, bytes), [&](const Entry& entry) {
        const Access& write = entry.access;
        if (write.use == Use::bulk_copy || write.stamp.time < read.issue.proxy_fence_at) return;
        if (write.use == Use::copy && !cluster.is_strict()) return;  // As Triton has it.
        const Thread& writer = cluster.blocks()[write.rank].threads[write.thread];
        const auto fence = std::ranges::upper_bound(writer.proxy_fences, write.stamp.time);
        if (fence != writer.proxy_fences.end() &&
            read.issue.clock.knows({writer.clock.cluster, writer.clock.thread, *fence})) {
          return;
        }
        race_at(read.access,
                fmt::format("race: this read of {} meets the {} at {}, with no proxy fence "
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
  Cluster::current().shared_history.for_each(cell_of(address).writes, mask_of(address, bytes),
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
  if (init.stamp.time < fenced_at && fenced_at < self.clock.met_at) return;
  fault(
      Fault::Kind::race,
      "race: nothing orders this use of an mbarrier after its initialisation at " + place_of(init),
      site);
}

void watch_exit(const Block& block) {
  if (block.visits.empty()) return;
  Time met_at = 0;
  for (const Thread& thread : block.threads) met_at = std::max(met_at, thread.clock.met_at);
  for (const auto& [agent, visit] : block.visits) {
    if (visit.stamp.time < std::max(block.exited.clock()[agent], met_at)) continue;
    race_at(visit, fmt::format("race: reaches into block {}, which may have exited by then",
                               describe_block(block.threads.front().coordinates.block.x)));
  }
}

}  // namespace fp8check::emulator
