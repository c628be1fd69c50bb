// Barriers of a warp, a block and a cluster.
#include "barriers.h"

#include <fmt/core.h>

#include <algorithm>

#include "races.h"

namespace fp8check::emulator {
namespace {

/// Each of these threads has added its own clock to `released`.
template <class Threads>
void hand_out(const ReleaseSet& released, const Threads& threads) {
  const auto joined = std::make_shared<const VectorClock>(released.clock());
  for (Thread* thread : threads) {
    if (thread == nullptr) continue;
    thread->clock.acquired = joined;
    thread->clock.signals = released.signals();
  }
}

void release_from(const Lanes& lanes, ReleaseSet& released) {
  const Time now = Cluster::current().launch.tick();
  for (const Thread* lane : lanes) {
    if (lane != nullptr) released.add(lane->clock, now);
  }
}

int threads_expected(const Block& block, uint32_t named) {
  if (named != 0) return static_cast<int>(named);
  const auto has_lanes = [](const Warp& warp) { return warp.absent != kAllLanes; };
  return kWarpSize * static_cast<int>(std::ranges::count_if(block.warps, has_lanes));
}

/// Warps may meet at a barrier from different lines, but not at our own __syncthreads.
void check_agreement(const NamedBarrier& barrier, const BarrierArrival& arrival, Site site) {
  const Cluster& cluster = Cluster::current();
  const Block& block = *cluster.thread().block;
  const int expected = threads_expected(block, barrier.expected);
  const int threads = threads_expected(block, arrival.threads);
  const bool may_differ = arrival.id != 0 || !cluster.is_strict();
  if (expected == threads && (may_differ || barrier.first.site.line == site.line)) return;
  fault(Fault::Kind::divergence,
        fmt::format("divergent barrier: this one is for {} threads, but thread {} waits at {}, "
                    "for {}",
                    threads, barrier.first.thread, describe(barrier.first.site), expected),
        site);
}

/// The running thread may be among those that wait, though it has yet to stop.
bool end_if_complete(const Block& block, NamedBarrier& barrier) {
  if (barrier.arrived == 0 || barrier.arrived < threads_expected(block, barrier.expected))
    return false;
  Cluster& cluster = Cluster::current();
  if (barrier.expected == 0) barrier.released.add(block.exited);
  hand_out(barrier.released, barrier.waiting);
  for (const Thread* thread : barrier.waiting) {
    auto& arrival = *static_cast<BarrierArrival*>(thread->operands);
    arrival.voters = barrier.voters;
    arrival.votes = barrier.votes;
  }
  std::erase(barrier.waiting, &cluster.thread());
  cluster.wake(barrier.waiting);
  barrier = {.waiting = std::move(barrier.waiting)};
  return true;
}

void end_cluster_barrier_if_complete() {
  Cluster& cluster = Cluster::current();
  ClusterBarrier& barrier = cluster.barrier;
  int expected = 0;
  for (const Block& block : cluster.blocks()) {
    expected += cluster.is_strict() ? cluster.launch.grid.threads : block.running;
  }
  if (barrier.arrived == 0 || barrier.arrived < expected) return;
  barrier.arrived = 0;
  ++barrier.phase;
  barrier.ended_at = cluster.launch.tick();
  barrier.published = PublishedClock(barrier.released);
  cluster.wake(barrier.waiting);
}

}  // namespace

void warp_barrier(uint32_t members, int instruction, Site site) {
  Cluster& cluster = Cluster::current();
  Lanes lanes;
  if (!cluster.meet(members, instruction, nullptr, site, lanes)) return;
  ReleaseSet released;
  release_from(lanes, released);
  hand_out(released, lanes);
  cluster.wake_others(lanes);
}

void warp_barrier(Site site) { warp_barrier(kAllLanes, site.line, site); }

void block_barrier(BarrierArrival& arrival, Site site) {
  Cluster& cluster = Cluster::current();
  Thread& self = cluster.thread();
  if (arrival.id >= self.block->barriers.size() || arrival.threads % kWarpSize != 0) {
    fault(Fault::Kind::bad_instruction,
          "a barrier's number must be below 16, and its count a multiple of 32", site);
  }
  Lanes lanes;
  if (!cluster.meet(kAllLanes, arrival.instruction, &arrival, site, lanes)) return;

  NamedBarrier& barrier = self.block->barriers[arrival.id];
  if (barrier.arrived == 0) {
    barrier.expected = static_cast<int>(arrival.threads);
    barrier.first = access_by(self, Use::read, site);
  }
  check_agreement(barrier, arrival, site);
  barrier.arrived += kWarpSize;
  release_from(lanes, barrier.released);
  for (Thread* lane : lanes) {
    if (lane == nullptr) continue;
    ++barrier.voters;
    barrier.votes += static_cast<const BarrierArrival*>(lane->operands)->flag ? 1 : 0;
    if (!arrival.waits) continue;
    if (lane != &self) lane->waiting_for = "a barrier";
    barrier.waiting.push_back(lane);
  }
  const bool has_ended = end_if_complete(*self.block, barrier);
  if (!arrival.waits) return cluster.wake_others(lanes);
  if (has_ended) return;
  std::erase(barrier.waiting, &self);
  cluster.wait(barrier.waiting, "a barrier", site);
}

bool block_barrier(int id, int threads, bool flag, Site site) {
  BarrierArrival arrival{static_cast<uint32_t>(id), static_cast<uint32_t>(threads), site.line, true,
                         flag};
  block_barrier(arrival, site);
  return arrival.votes > 0;
}

void cluster_arrive(bool releases, Site site) {
  Cluster& cluster = Cluster::current();
  Thread& self = cluster.thread();
  if (self.cluster_phase == cluster.barrier.phase) {
    fault(Fault::Kind::barrier_misuse, "arrives twice at the cluster's barrier with no wait", site);
  }
  self.cluster_phase = cluster.barrier.phase;
  if (releases) cluster.barrier.released.add(self.clock, cluster.launch.tick());
  ++cluster.barrier.arrived;
  end_cluster_barrier_if_complete();
}

void cluster_wait(Site site) {
  Cluster& cluster = Cluster::current();
  Thread& self = cluster.thread();
  if (!self.cluster_phase) {
    fault(Fault::Kind::barrier_misuse, "waits at the cluster's barrier without arriving", site);
  }
  ClusterBarrier& barrier = cluster.barrier;
  if (self.cluster_phase == barrier.phase) cluster.wait(barrier.waiting, "the cluster", site);
  self.cluster_phase.reset();
  barrier.published.acquire_into(self.clock);
  self.clock.met_at = barrier.ended_at;
}

void cluster_barrier(bool orders_memory, Site site) {
  cluster_arrive(orders_memory, site);
  cluster_wait(site);
}

void leave_barriers(const Thread& thread) {
  Block& block = *thread.block;
  if (block.warps[thread.warp()].absent == kAllLanes) {
    for (NamedBarrier& barrier : block.barriers) end_if_complete(block, barrier);
  }
  ClusterBarrier& barrier = Cluster::current().barrier;
  if (barrier.arrived == 0) return;
  if (thread.cluster_phase == barrier.phase) --barrier.arrived;
  end_cluster_barrier_if_complete();
}

}  // namespace fp8check::emulator
