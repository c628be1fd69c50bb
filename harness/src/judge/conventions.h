// The Conventions that a kernel which casts to FP8 might follow, and how to choose among them.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "fp8check/reference/convention.h"

namespace fp8check::harness {

using Conventions = std::vector<reference::Convention>;

/// What a kind of call can show of a Convention.
struct ConventionClues {
  std::optional<reference::Type> fp8 = {};   ///< If it casts.
  std::optional<float> scale_of_zeros = {};  ///< If it makes scales: the one that it gave zeros.
  bool reports_a_maximum = false;
};

/// Only the members that can show are varied. The plainest come first.
Conventions candidate_conventions(const ConventionClues& clues);

/// Leaves those with the fewest misses, in their order.
void keep_the_best(Conventions& conventions,
                   const std::function<int64_t(const reference::Convention&)>& misses);

/// Fewest words first, which puts a preset before what merely acts like it.
void sort_by_name(Conventions& conventions);

}  // namespace fp8check::harness
