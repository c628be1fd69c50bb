// Runs one race: checks both sides' results, then times them side by side.
#pragma once

#include "device/timer.h"
#include "model/verdict.h"
#include "ops/shared/benchmarks.h"

namespace fp8check::harness {

struct Contestant {
  std::string name;
  Judgement judgement = {};
  Timing timing = {};  ///< Zero unless the result was right.
};

struct RaceResult {
  Race race;
  Contestant ours;
  Contestant peer;

  [[nodiscard]] bool timed() const { return ours.timing.median_us > 0; }
  [[nodiscard]] double ratio() const { return peer.timing.median_us / ours.timing.median_us; }
};

/// With `sweep`, a Hopper GEMM also gets a result for each tile, split and multicast that it has.
std::vector<RaceResult> run_race(Device& device, const Race& race, int rounds, bool sweep);

}  // namespace fp8check::harness
