// The race detector. Two accesses to a byte race if one of them writes and nothing orders them,
// whichever the schedule at hand ran first. A race is a fault that names both source lines.
#pragma once

#include "cluster.h"

namespace fp8check::emulator {

/// An access by `thread`, now.
Access access_by(const Thread& thread, Use use, Site site);
/// The same, for one that will end at a time not yet known.
Access access_in_flight(const Thread& thread, Use use, Site site);

/// How an operand is read after its instruction was issued: by wgmma, or by a TMA store.
struct LateRead {
  const Issue& issue;
  Access access;
  /// A tile may have rows that were never loaded, if they reach no output.
  bool may_be_unwritten;
};

// Each checks an access of at most one cell against those before it, and notes it. Bounds and
// alignment have been checked already.
void watch_shared(const Thread& thread, const Access& access, Shared address, size_t bytes);
void watch_shared(const LateRead& read, Shared address, size_t bytes);
void watch_global(const ThreadClock& clock, const Access& access, const void* address,
                  size_t bytes);

/// Ends the flight of the copy to these bytes.
void watch_landing(Shared address, size_t bytes, Stamp stamp);

/// Faults unless the running thread's use of an mbarrier comes after its initialisation.
void watch_mbarrier(const Block& owner, const MBarrier& barrier, Site site);
/// Notes an access for watch_exit, if it is to another block's shared memory.
void watch_visit(const Thread& thread, const Access& access, Shared address);
/// Faults if another block may still be reaching into this one, whose last thread has ended.
void watch_exit(const Block& block);

}  // namespace fp8check::emulator
