// Checked access to global and shared memory. Every access passes through here.
#pragma once

#include "cluster.h"

namespace fp8check::emulator {

/// The block that a shared address belongs to. Faults if it has exited.
Block& block_of(Shared address, Site site);
/// The bytes at a shared address, after checking bounds and `alignment`.
std::byte* shared_bytes(Shared address, size_t bytes, size_t alignment, Site site);
/// As shared_bytes, and checked for races.
std::byte* reach_shared(const Thread& thread, const Access& access, Shared address, size_t bytes);
/// A plain store by `thread`.
void store_shared(const Thread& thread, Shared address, const void* value, size_t bytes, Site site);

/// Checks bounds and `alignment`. Returns whether kernels may write there, and so can race there.
bool check_bounds(const void* address, size_t bytes, size_t alignment, bool writes, Site site);
/// As check_global, for the first bytes of an aligned cell.
void reach_global(const ThreadClock& clock, const Access& access, const void* address,
                  size_t bytes);
/// A plain store by the running thread.
void store_global(void* address, const void* value, size_t bytes, Site site);

/// What an atomic, volatile, relaxed, acquiring or releasing access orders.
struct Ordering {
  bool acquires = false;
  bool releases = false;
};
/// Passes clocks through the `word` that the running thread has just reached with `use`.
void synchronize_through(uint64_t word, Use use, Ordering ordering);

/// Those who learn of `agent` from now on may read the copies.
void land(const std::vector<AsyncCopy>& copies, Agent agent);
/// Whether a copy has outlived the lone block of PTX that asked for it, which does no harm.
bool is_abandoned();

}  // namespace fp8check::emulator
