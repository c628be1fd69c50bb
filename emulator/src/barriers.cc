// Barriers of a warp, a block and a cluster, and mbarriers.
#include <fmt/core.h>

#include <algorithm>

#include "races.h"

namespace fp8check::emulator {
namespace {

/// The running thread comes last to a barrier. All then know what each of them knew.
void join_clocks(const WaitList& arrived) {
  Cluster& cluster = Cluster::current();
  const Time now = cluster.launch.tick();
  ReleaseSet released;
  released.add(cluster.thread().clock, now);
  for (const Thread* other : arrived) released.add(other->clock, now);
  const auto joined = std::make_shared<const VectorClock>(released.clock());
  cluster.thread().clock.acquired = joined;
  for (Thread* other : arrived) other->clock.acquired = joined;
}

struct Arrival {
  int threads;
  bool flag;
};

/// Threads may meet at a named barrier from different lines, but not at __syncthreads.
void check_agreement(const Thread& first, int id, int threads, Site site) {
  const int expected = static_cast<const Arrival*>(first.operands)->threads;
  if (expected == threads && (id != 0 || first.waiting_at.line == site.line)) return;
  fault(Fault::Kind::divergence,
        fmt::format("divergent barrier: this one is for {} threads, but thread {} waits at {}, "
                    "for {}",
                    threads, first.coordinates.thread.x, describe(first.waiting_at), expected),
        site);
}

MBarrier& mbarrier_at(Shared address, Site site) {
  auto& barriers = block_of(address, site).mbarriers;
  const auto found = barriers.find(address);
  if (found == barriers.end())
    fault(Fault::Kind::barrier_misuse, "uses an mbarrier that was not initialised", site);
  return found->second;
}

void end_phase_if_complete(MBarrier& barrier) {
  if (barrier.pending != 0 || barrier.pending_bytes != 0) return;
  barrier.pending = barrier.arrivals;
  ++barrier.phase;
  barrier.released.add(barrier.copies, Cluster::current().launch.tick());
  barrier.published = PublishedClock(barrier.released.clock());
  Cluster::current().wake(barrier.waiting);
}

void count_arrival(MBarrier& barrier, Site site) {
  if (barrier.pending == 0)
    fault(Fault::Kind::barrier_misuse, "more arrivals than the mbarrier's phase expects", site);
  --barrier.pending;
  end_phase_if_complete(barrier);
}

}  // namespace

void warp_barrier(Site site) {
  bool nothing = false;
  warp_collective(nothing, site, [](const auto& /*lanes*/) {
    const Thread& self = Cluster::current().thread();
    join_clocks(self.block->warps[self.warp()]);
  });
}

bool block_barrier(int id, int threads, bool flag, Site site) {
  Cluster& cluster = Cluster::current();
  Thread& self = cluster.thread();
  WaitList& arrived = self.block->barriers.at(id);
  if (!arrived.empty()) check_agreement(*arrived.front(), id, threads, site);
  Arrival mine{threads, flag};
  self.operands = &mine;
  if (std::ssize(arrived) + 1 < threads) {
    cluster.wait(arrived, "a barrier", site);
    return mine.flag;
  }
  for (const Thread* other : arrived) flag |= static_cast<Arrival*>(other->operands)->flag;
  for (const Thread* other : arrived) static_cast<Arrival*>(other->operands)->flag = flag;
  join_clocks(arrived);
  cluster.wake(arrived);
  return flag;
}

void cluster_barrier(bool orders_memory, Site site) {
  Cluster& cluster = Cluster::current();
  WaitList& arrived = cluster.barrier();
  cluster.thread().operands = &orders_memory;
  if (arrived.size() + 1 < cluster.blocks().size() * coordinates().block_size.x) {
    return cluster.wait(arrived, "the cluster", site);
  }

  // Every wait acquires, but only some arrivals release.
  cluster.met_at = cluster.launch.tick();
  ReleaseSet released;
  if (orders_memory) released.add(cluster.thread().clock, cluster.met_at);
  for (const Thread* other : arrived) {
    if (*static_cast<bool*>(other->operands)) released.add(other->clock, cluster.met_at);
  }
  PublishedClock published(released.clock());
  published.acquire_into(cluster.thread().clock);
  for (Thread* other : arrived) published.acquire_into(other->clock);
  cluster.wake(arrived);
}

void mbarrier_init(Shared barrier, int arrivals, Site site) {
  Cluster& cluster = Cluster::current();
  const Thread& self = cluster.thread();
  std::fill_n(reach_shared(self, access_in_flight(self, Use::mbarrier, site), barrier, 8), 8,
              kPoison);
  block_of(barrier, site).mbarriers[barrier] = {.arrivals = arrivals,
                                                .pending = arrivals,
                                                .init = access_by(self, Use::mbarrier, site),
                                                .copies = cluster.add_agent()};
}

void fence_mbarrier_init() {
  Cluster::current().thread().mbarrier_fence_at = Cluster::current().launch.tick();
}

MBarrier& use_mbarrier(Shared address, Site site) {
  MBarrier& barrier = mbarrier_at(address, site);
  watch_mbarrier(block_of(address, site), barrier, site);
  return barrier;
}

void mbarrier_arrive(Shared barrier, int expected_bytes, Site site) {
  Cluster& cluster = Cluster::current();
  MBarrier& state = use_mbarrier(barrier, site);
  const Thread& self = cluster.thread();
  watch_visit(self, access_by(self, Use::mbarrier, site), barrier);
  state.released.add(self.clock, cluster.launch.tick());
  state.pending_bytes += expected_bytes;
  count_arrival(state, site);
}

void mbarrier_complete_bytes(Shared barrier, int bytes, Site site) {
  MBarrier& state = mbarrier_at(barrier, site);
  state.pending_bytes -= bytes;
  end_phase_if_complete(state);
}

void mbarrier_arrive_after_cp_async(Shared barrier, Site site) {
  Cluster& cluster = Cluster::current();
  use_mbarrier(barrier, site);
  cluster.defer([barrier, site, copies = cluster.thread().copies.take_open()] {
    MBarrier& state = mbarrier_at(barrier, site);
    land(copies, state.copies);
    count_arrival(state, site);
  });
}

bool mbarrier_test(Shared barrier, uint32_t parity, Site site) {
  MBarrier& state = use_mbarrier(barrier, site);
  if (state.phase % 2 == parity) return false;
  state.published.acquire_into(Cluster::current().thread().clock);
  return true;
}

void mbarrier_wait(Shared barrier, uint32_t parity, Site site) {
  Cluster& cluster = Cluster::current();
  MBarrier& state = use_mbarrier(barrier, site);
  while (state.phase % 2 == parity) cluster.wait(state.waiting, "an mbarrier", site);
  state.published.acquire_into(cluster.thread().clock);
}

}  // namespace fp8check::emulator
