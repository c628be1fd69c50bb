// Looks for planted faults with the cases of an ordinary run.
#pragma once

#include "cli/selftest/planted.h"
#include "engine/workers.h"

namespace fp8check::harness {

struct Hunt {
  const PlantedFault* fault = nullptr;
  int64_t cases = 0;  ///< Tried, including one that caught it.
  std::optional<Finished> catcher = {};
  /// The verdict on the same case, with the fault switched off.
  std::optional<Outcome> control = {};
};

struct HuntOptions {
  int64_t seed;
  int64_t max_cases;
  int workers;
};

/// Gives each fault the cases of `fp8check run --kernel KERNEL --seed SEED`, until one is wrong.
std::vector<Hunt> hunt(const Target& target, const std::vector<const PlantedFault*>& faults,
                       const HuntOptions& options);

/// The check that a wrong outcome came from, such as "race" or "wrong bits".
std::string_view check_behind(const Outcome& outcome);

/// The subject with this fault switched on, and the one with none.
const Subject& faulty_subject(const PlantedFault& fault);
const Subject& control_subject(const PlantedFault& fault);

}  // namespace fp8check::harness
