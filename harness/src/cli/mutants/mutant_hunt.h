// Gives each mutant the cases of a run, until one catches it. docs/mutants.md has the method.
#pragma once

#include "engine/executor.h"
#include "engine/target.h"

namespace fp8check::harness {

struct MutantFate {
  int64_t differs_in = 0;  ///< The cases in which it would compute some other value.
  /// It ran alone, and the run would not have passed.
  std::optional<Finished> catcher = {};
};

struct MutantHuntOptions {
  int mutants = 0;         ///< The number of switches in the kernels.
  std::vector<int> tried;  ///< The rest stay off.
  int workers = 1;
  Seconds timeout{20};
  /// Never on together with the others. A harmless mutant, such as one that turns a fast path off,
  /// may hide what another does.
  std::vector<int> apart = {};
  /// Gets the cases that have run, and how many of `tried` are yet to be caught.
  std::function<void(int64_t, int64_t)> progress = [](int64_t /*runs*/, int64_t /*alive*/) {};
};

struct MutantHunt {
  std::vector<MutantFate> fates;  ///< By the mutants' numbers.
  /// Cases that fail with no mutant on. They count against none.
  std::vector<Finished> false_alarms;
};

/// The subjects of `jobs` are over kernels that planted/mutation_switch.h switches. Where a
/// StopSignals lives, a signal ends it early.
MutantHunt hunt_mutants(const Target& target, const std::vector<Job>& jobs,
                        const MutantHuntOptions& options);

}  // namespace fp8check::harness
