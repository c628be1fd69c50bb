#include "engine/tail_diagnosis.h"

#include <fmt/core.h>

#include "model/generate.h"

namespace fp8check::harness {

namespace {

std::optional<Verdict> verdict_on_seed(Case c, int64_t index, const CaseRunner& run) {
  c.set(kSeed, c[kSeed] ^ (2 * index));
  const std::optional<Outcome> outcome = run(c);
  return outcome ? std::optional(outcome->verdict) : std::nullopt;
}

/// Other numbers may hide a fault or show it by luck. This is how many seeds it takes to fail too
/// often for luck, or zero. A maximum, say, is wrong only when it lies in the tail.
int64_t seeds_that_show(const Case& failing, const CaseRunner& run) {
  constexpr int64_t kInARow = 3;
  constexpr int64_t kScattered = 5;
  constexpr int64_t kMostSeeds = 32;
  for (int64_t seeds = 1, failures = 0; seeds <= kMostSeeds; ++seeds) {
    failures += verdict_on_seed(failing, seeds - 1, run) == Verdict::wrong ? 1 : 0;
    if (failures == (failures == seeds ? kInARow : kScattered)) return seeds;
  }
  return 0;
}

Case with_pitches_of(const Case& longer, Case c) {
  const std::map<std::string, int64_t> lengths = line_lengths(c);
  for (const auto& [key, length] : line_lengths(longer)) {
    if (length != lengths.at(key)) c.set_number(key, std::max(longer.number(key), length));
  }
  return c;
}

}  // namespace

std::string diagnose_tail(const Case& failing, const CaseRunner& run) {
  constexpr int64_t kLargestTile = 128;
  const Tail& tail = failing.operation().tail;
  const int64_t size = failing.number(tail.key);
  int64_t seeds = 1;
  const auto with_size = [&](int64_t other) {
    Case c = failing;
    c.set_number(tail.key, other);
    keep_padding(failing, c);
    return c;
  };
  const auto passes = [&](const Case& c) {
    if (objection_to(c)) return false;
    for (int64_t index = 0; index < seeds; ++index) {
      const std::optional<Verdict> verdict = verdict_on_seed(c, index, run);
      if (verdict != Verdict::exact && verdict != Verdict::bounded) return false;
    }
    return true;
  };
  const auto passes_in_whole = [&](int64_t tile) {
    return size % tile != 0 && passes(with_size(round_up(size, tile)));
  };
  if (!passes_in_whole(kLargestTile)) return "";
  seeds = seeds_that_show(failing, run);
  if (seeds == 0 || !passes_in_whole(kLargestTile)) return "";
  int64_t tile = 2;
  while (tile < kLargestTile && !passes_in_whole(tile)) tile *= 2;
  // No tile is so short. One more element has changed something else, such as an alignment,
  // unless one fewer fails too.
  if (tile == 2) return diagnose_tail(with_size(size - 1), run);
  // The longer lines have other pitches, and those alone may have avoided the fault.
  if (passes(with_pitches_of(with_size(round_up(size, tile)), failing))) return "";
  return fmt::format("Only {} is at fault: {}={} fails, and the next multiple of {} passes.",
                     tail.noun, tail.key, size, tile);
}

}  // namespace fp8check::harness
