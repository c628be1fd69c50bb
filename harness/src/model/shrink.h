// Shrinking: from a failing case to a minimal one that still fails.
#pragma once

#include <functional>
#include <vector>

#include "model/case.h"

namespace fp8check::harness {

/// Sound cases that are one step simpler, the boldest first. Following them always ends.
std::vector<Case> simpler_cases(const Case& c);

/// A case for which `fails` holds, and holds for none of its simpler_cases. `announce` is told of
/// the cases that `fails` may get next, in their order.
Case shrink(const Case& failing, const std::function<bool(const Case&)>& fails,
            const std::function<void(const std::vector<Case>&)>& announce = {});

}  // namespace fp8check::harness
