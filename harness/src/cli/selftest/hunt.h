// Looks for planted faults with the cases of an ordinary run.
#pragma once

#include "cli/selftest/planted.h"
#include "engine/executor.h"
#include "engine/target.h"

namespace fp8check::harness {

struct Hunt {
  const planted::Fault* fault = nullptr;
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
std::vector<Hunt> hunt(const Target& target, const std::vector<const planted::Fault*>& faults,
                       const HuntOptions& options);

}  // namespace fp8check::harness
