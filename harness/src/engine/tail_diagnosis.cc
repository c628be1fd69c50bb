#include "engine/tail_diagnosis.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/generate.h"

namespace fp8check::harness {

std::string diagnose_tail(const Case& failing, const std::function<bool(const Case&)>& passes) {
  constexpr int64_t kLargestTile = 128;
  const Tail& tail = failing.operation().tail;
  const int64_t size = failing.number(tail.key);
  const auto passes_in_whole = [&](int64_t tile) {
    Case whole = failing;
    whole.set_number(tail.key, round_up(size, tile));
    keep_padding(failing, whole);
    // Other numbers may hide a fault by luck, so one pass is not enough.
    const auto passes_with = [&](int64_t change) {
      whole.set(kSeed, failing[kSeed] ^ change);
      return passes(whole);
    };
    return size % tile != 0 && !objection_to(whole) &&
           std::ranges::all_of(std::array{0, 2, 4}, passes_with);
  };
  if (!passes_in_whole(kLargestTile)) return "";
  int64_t tile = 2;
  while (tile < kLargestTile && !passes_in_whole(tile)) tile *= 2;
  return fmt::format("Only {} is at fault: {}={} fails, and the next multiple of {} passes.",
                     tail.noun, tail.key, size, tile);
}

}  // namespace fp8check::harness
