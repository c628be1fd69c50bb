// Generators. Sizes come from a kernel's own tiles and thresholds, and each side of them.
#pragma once

#include <set>

#include "model/operation.h"

namespace fp8check::harness {

/// What the generator needs to know of a kernel.
struct GeneratorHints {
  Edges edges = {};
  /// Moves a generated case toward what chance seldom supplies, or into a domain.
  std::function<void(Case&, Random&)> steer = {};
  /// Keys of layouts and padding that it has no argument for. They keep their fallbacks.
  std::set<std::string> fixed_keys = {};
  /// Choices that it refuses, of whatever key. They are no coverage classes.
  std::set<std::string> refused_choices = {};
};

/// A sound case with the keys of `defaults`, whose work_of is about `max_work` at most. Each key
/// draws from a stream of its own, so a new key leaves the other choices of a seed as they were.
Case generate(Case defaults, const GeneratorHints& hints, const Random& random, double max_work);

/// The next multiple of `step`.
int64_t round_up(int64_t value, int64_t step);

/// Adds an amount to one of these keys, unless that makes the case unsound. A fast path's guard is
/// tested only by cases that meet all its conditions but one, and chance supplies even fewer of
/// those than of the cases that meet them all.
void step_aside(Case& c, Random& random,
                std::initializer_list<std::pair<std::string_view, int64_t>> steps);

/// After a change of sizes: makes each tensor dense whose lines no longer fit its `ld`.
void drop_short_lds(Case& c);

/// Moves the lines of one tensor so far apart that its offsets pass 2^32.
void spread_lines(Case& c, Random& random);

}  // namespace fp8check::harness
