// Barriers and mbarriers in full, as PTX has them.
#pragma once

#include "cluster.h"

namespace fp8check::emulator {

void warp_barrier(uint32_t members, int instruction, Site site);

struct BarrierArrival {
  uint32_t id;
  uint32_t threads;  ///< Or zero for all that have not exited.
  int instruction;   ///< The lanes of a warp must agree on it.
  bool waits = true;
  bool flag = false;
  // Filled in once the barrier has ended.
  int voters = 0;
  int votes = 0;
};
void block_barrier(BarrierArrival& arrival, Site site);

void cluster_arrive(bool releases, Site site);
void cluster_wait(Site site);

/// No barrier waits for a thread that has exited.
void leave_barriers(const Thread& thread);

/// The mbarrier at an address, once the running thread is known to be allowed to use it.
MBarrier& use_mbarrier(Shared address, Site site);
void mbarrier_invalidate(Shared barrier, Site site);

struct MBarrierArrival {
  int count = 1;
  int64_t expected_bytes = 0;
  bool releases = true;
  bool drops = false;  ///< Later phases expect that many fewer.
};
/// Returns the phase that it arrived in.
uint32_t mbarrier_arrive(Shared barrier, const MBarrierArrival& arrival, Site site);
void mbarrier_complete_bytes(Shared barrier, int64_t bytes, Site site);

}  // namespace fp8check::emulator
