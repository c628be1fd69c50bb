// Checked access to a location in any space.
#pragma once

#include "accesses.h"
#include "ptx/compile/decoder.h"

namespace fp8check::emulator::ptx {

/// Its bytes, after checking their bounds, their alignment to `bytes`, and races.
std::byte* reach(Location location, size_t bytes, Use use, State& state, Site site);
/// A plain store.
void store_at(Location location, const void* value, size_t bytes, State& state, Site site);

/// What follows an atomic, volatile, relaxed, acquiring or releasing access. One that has left
/// memory as it was may be a poll, and the thread may then be parked.
void end_strong_access(Location location, Use use, Ordering ordering, bool has_changed,
                       State& state, Site site);

/// Takes .volatile, .relaxed, .acquire, .release or .acq_rel, and the scope. Empty if it is weak.
std::optional<Ordering> take_ordering(Decoder& in);
/// Takes what only advises the caches. Returns whether a policy ends the operands.
bool take_cache_hints(Decoder& in);
/// Takes .v2 or its like.
size_t take_vector_length(Decoder& in);

}  // namespace fp8check::emulator::ptx
