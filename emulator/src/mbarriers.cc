// Barriers in shared memory, which count arrivals and the bytes of copies.
#include <algorithm>

#include "accesses.h"
#include "barriers.h"
#include "races.h"

namespace fp8check::emulator {
namespace {

constexpr int kMaxArrivals = (1 << 20) - 1;
constexpr size_t kMBarrierBytes = 8;

MBarrier& mbarrier_at(Shared address, Site site) {
  Block& block = block_of(address, site);
  const auto found = block.mbarriers.find(address);
  if (found == block.mbarriers.end() || found->second.init.use != Use::mbarrier)
    fault(Fault::Kind::barrier_misuse, "uses an mbarrier that was not initialised", site);
  const std::byte* const bytes = &block.shared[offset_of(address)];
  if (std::count(bytes, bytes + kMBarrierBytes, kPoison) != kMBarrierBytes)
    fault(Fault::Kind::barrier_misuse, "uses an mbarrier that was overwritten", site);
  return found->second;
}

void end_phase_if_complete(MBarrier& barrier) {
  if (barrier.pending != 0 || barrier.pending_bytes != 0) return;
  Cluster& cluster = Cluster::current();
  barrier.pending = barrier.arrivals;
  ++barrier.phase;
  ++cluster.launch.changes;
  barrier.released.add(barrier.copies, cluster.launch.tick());
  barrier.published = PublishedClock(barrier.released);
  cluster.wake(barrier.waiting);
}

void count_arrivals(MBarrier& barrier, int count, Site site) {
  if (count < 0 || barrier.pending < count)
    fault(Fault::Kind::barrier_misuse, "more arrivals than the mbarrier's phase expects", site);
  barrier.pending -= count;
  end_phase_if_complete(barrier);
}

}  // namespace

void mbarrier_init(Shared barrier, int arrivals, Site site) {
  Cluster& cluster = Cluster::current();
  const Thread& self = cluster.thread();
  if (arrivals < 1 || arrivals > kMaxArrivals)
    fault(Fault::Kind::barrier_misuse, "an mbarrier must expect 1 to 2^20 - 1 arrivals", site);
  const Access init = access_by(self, Use::mbarrier, site);
  Access write = cluster.is_strict() ? access_in_flight(self, Use::mbarrier, site) : init;
  auto& barriers = block_of(barrier, site).mbarriers;
  // PTX may put other data there later, and may have several threads set one up alike.
  if (!cluster.is_strict()) {
    const auto found = barriers.find(barrier);
    const bool is_alike = found != barriers.end() && found->second.phase == 0 &&
                          found->second.pending == arrivals && found->second.pending_bytes == 0;
    write.use = is_alike ? Use::repeat : Use::write;
  }
  std::fill_n(reach_shared(self, write, barrier, kMBarrierBytes), kMBarrierBytes, kPoison);
  MBarrier& state = barriers[barrier];
  state = {.arrivals = arrivals,
           .pending = arrivals,
           .waiting = std::move(state.waiting),
           .init = init,
           .copies = state.copies != 0 ? state.copies : cluster.add_agent()};
}

void mbarrier_invalidate(Shared barrier, Site site) { use_mbarrier(barrier, site).init = {}; }

void fence_mbarrier_init() {
  Cluster::current().thread().mbarrier_fence_at = Cluster::current().launch.tick();
}

MBarrier& use_mbarrier(Shared address, Site site) {
  MBarrier& barrier = mbarrier_at(address, site);
  watch_mbarrier(block_of(address, site), barrier, site);
  return barrier;
}

uint32_t mbarrier_arrive(Shared barrier, const MBarrierArrival& arrival, Site site) {
  Cluster& cluster = Cluster::current();
  MBarrier& state = use_mbarrier(barrier, site);
  const Thread& self = cluster.thread();
  watch_visit(self, access_by(self, Use::mbarrier, site), barrier);
  if (arrival.releases) state.released.add(self.clock, cluster.launch.tick());
  if (arrival.drops) state.arrivals -= arrival.count;
  state.pending_bytes += arrival.expected_bytes;
  const uint32_t phase = state.phase;
  count_arrivals(state, arrival.count, site);
  return phase;
}

void mbarrier_arrive(Shared barrier, int expected_bytes, Site site) {
  mbarrier_arrive(barrier, MBarrierArrival{.expected_bytes = expected_bytes}, site);
}

void mbarrier_complete_bytes(Shared barrier, int64_t bytes, Site site) {
  MBarrier& state = mbarrier_at(barrier, site);
  state.pending_bytes -= bytes;
  end_phase_if_complete(state);
}

void mbarrier_arrive_after_cp_async(Shared barrier, Site site) {
  Cluster& cluster = Cluster::current();
  use_mbarrier(barrier, site);
  cluster.defer([barrier, site, copies = cluster.thread().copies.take_all()] {
    if (is_abandoned()) return;
    MBarrier& state = mbarrier_at(barrier, site);
    land(copies, state.copies);
    count_arrivals(state, 1, site);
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
