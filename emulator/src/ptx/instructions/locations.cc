#include "ptx/instructions/locations.h"

#include <fmt/core.h>

#include <cstring>

#include "races.h"

namespace fp8check::emulator::ptx {
namespace {

/// A loop may watch several flags in turn.
constexpr int kReadsBeforeParking = 4096;

std::byte* local_bytes(Word at, size_t bytes, State& state, Site site) {
  if (at + bytes > state.local.size()) {
    fault(Fault::Kind::out_of_bounds,
          fmt::format("out-of-bounds {}-byte access at byte {} of local memory, which has {}",
                      bytes, static_cast<int32_t>(at), state.local.size()),
          site);
  }
  if (at % bytes != 0) fault(Fault::Kind::misaligned, "misaligned address in local memory", site);
  return &state.local[at];
}

}  // namespace

std::byte* reach(Location location, size_t bytes, Use use, State& state, Site site) {
  if (location.space == Space::local) return local_bytes(location.at, bytes, state, site);
  if (location.space == Space::shared) {
    const Thread& self = Cluster::current().thread();
    return reach_shared(self, access_by(self, use, site), location.at, bytes);
  }
  check_global(location.pointer(), bytes, use, site);
  return location.pointer();
}

void store_at(Location location, const void* value, size_t bytes, State& state, Site site) {
  if (location.space == Space::global) return store_global(location.pointer(), value, bytes, site);
  if (location.space == Space::shared)
    return store_shared(Cluster::current().thread(), location.at, value, bytes, site);
  std::memcpy(local_bytes(location.at, bytes, state, site), value, bytes);
}

void end_strong_access(Location location, Use use, Ordering ordering, bool has_changed,
                       State& state, Site site) {
  if (location.space == Space::local) return;
  Cluster& cluster = Cluster::current();
  const Word word = location.space == Space::global
                        ? location.at
                        : Word{1} << 63 | Word{cluster.thread().clock.cluster} << 32 | location.at;
  synchronize_through(word, use, ordering);
  uint64_t& changes = cluster.launch.changes;
  if (has_changed) ++changes;
  if (has_changed || use == Use::strong_write) return;

  Poll& poll = state.flag_poll;
  const bool is_in_vain =
      poll.changes == changes && (poll.address == word || ++poll.repeats > kReadsBeforeParking);
  poll = {word, changes, poll.changes == changes ? poll.repeats : 0};
  if (is_in_vain) cluster.poll_flag(site);
}

std::optional<Ordering> take_ordering(Decoder& in) {
  in.drop_scope();
  in.take_any({"weak", "mmio"});
  const int kind = in.take_any({"relaxed", "acquire", "release", "acq_rel", "volatile"});
  if (kind < 0) return std::nullopt;
  return Ordering{.acquires = (kind & 1) != 0, .releases = (kind & 2) != 0};
}

bool take_cache_hints(Decoder& in) {
  const bool has_policy = in.take("L2::cache_hint");
  in.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  while (!in.take_starting("L1::").empty() || !in.take_starting("L2::").empty()) {
  }
  return has_policy;
}

size_t take_vector_length(Decoder& in) {
  return size_t{1} << (1 + in.take_any({"v2", "v4", "v8"}));
}

}  // namespace fp8check::emulator::ptx
