// Barriers of a block and of a cluster, and mbarriers.
#include <algorithm>

#include "cluster.h"

namespace fp8check::emulator {
namespace {

MBarrier& mbarrier_at(Shared address, Site site) {
  auto& barriers = block_of(address, site).mbarriers;
  const auto found = barriers.find(address);
  if (found == barriers.end()) fault("uses an mbarrier that was not initialised", site);
  return found->second;
}

void end_phase_if_complete(MBarrier& barrier) {
  if (barrier.pending != 0 || barrier.pending_bytes != 0) return;
  barrier.pending = barrier.arrivals;
  ++barrier.phase;
  Cluster::current().wake(barrier.waiting);
}

}  // namespace

bool block_barrier(int id, int threads, bool flag, Site site) {
  Cluster& cluster = Cluster::current();
  Thread& self = cluster.thread();
  WaitList& arrived = self.block->barriers.at(id);
  self.operands = &flag;
  if (std::ssize(arrived) + 1 < threads) {
    cluster.wait(arrived, "a barrier", site);
    return flag;
  }
  for (const Thread* other : arrived) flag |= *static_cast<bool*>(other->operands);
  for (const Thread* other : arrived) *static_cast<bool*>(other->operands) = flag;
  cluster.wake(arrived);
  return flag;
}

void cluster_barrier(Site site) {
  Cluster& cluster = Cluster::current();
  if (cluster.barrier().size() + 1 < cluster.blocks().size() * coordinates().block_size.x) {
    return cluster.wait(cluster.barrier(), "the cluster", site);
  }
  cluster.wake(cluster.barrier());
}

void mbarrier_init(Shared barrier, int arrivals, Site site) {
  std::fill_n(shared_bytes(barrier, 8, 8, site), 8, kPoison);
  block_of(barrier, site).mbarriers[barrier] = {arrivals, arrivals, 0, 0, {}};
}

void mbarrier_arrive(Shared barrier, int expected_bytes, Site site) {
  MBarrier& state = mbarrier_at(barrier, site);
  if (state.pending == 0) fault("more arrivals than the mbarrier's phase expects", site);
  state.pending_bytes += expected_bytes;
  --state.pending;
  end_phase_if_complete(state);
}

void mbarrier_complete_bytes(Shared barrier, int bytes, Site site) {
  MBarrier& state = mbarrier_at(barrier, site);
  state.pending_bytes -= bytes;
  end_phase_if_complete(state);
}

void mbarrier_arrive_after_cp_async(Shared barrier, Site site) {
  Cluster& cluster = Cluster::current();
  cluster.defer([barrier, site, copies = cluster.thread().copies.take_open()] {
    land(copies);
    mbarrier_arrive(barrier, 0, site);
  });
}

bool mbarrier_test(Shared barrier, uint32_t parity, Site site) {
  return mbarrier_at(barrier, site).phase % 2 != parity;
}

void mbarrier_wait(Shared barrier, uint32_t parity, Site site) {
  MBarrier& state = mbarrier_at(barrier, site);
  while (state.phase % 2 == parity) Cluster::current().wait(state.waiting, "an mbarrier", site);
}

}  // namespace fp8check::emulator
