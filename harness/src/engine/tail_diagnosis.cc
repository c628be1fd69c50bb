#include "engine/tail_diagnosis.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/generate.h"

namespace fp8check::harness {

std::string diagnose_tail(const Case& failing, const CaseRunner& run) {
  constexpr int64_t kLargestTile = 128;
  const Tail& tail = failing.operation().tail;
  const int64_t size = failing.number(tail.key);
  // Other numbers may hide a fault or show it by luck, so one run is not enough.
  const auto always = [&](Case c, bool fails) {
    return std::ranges::all_of(std::array{0, 2, 4}, [&](int64_t change) {
      c.set(kSeed, failing[kSeed] ^ change);
      const std::optional<Outcome> outcome = run(c);
      return outcome && outcome->verdict != Verdict::refused &&
             (outcome->verdict == Verdict::wrong) == fails;
    });
  };
  const auto passes_in_whole = [&](int64_t tile) {
    Case whole = failing;
    whole.set_number(tail.key, round_up(size, tile));
    keep_padding(failing, whole);
    return size % tile != 0 && !objection_to(whole) && always(whole, false);
  };
  if (!passes_in_whole(kLargestTile) || !always(failing, true)) return "";
  int64_t tile = 2;
  while (tile < kLargestTile && !passes_in_whole(tile)) tile *= 2;
  // No tile is so short. One more element has changed something else, such as an alignment.
  if (tile == 2) return "";
  return fmt::format("Only {} is at fault: {}={} fails, and the next multiple of {} passes.",
                     tail.noun, tail.key, size, tile);
}

}  // namespace fp8check::harness
