// A kernel such as Triton's compiles anew for most cases, which takes far longer than checking
// them. So the cases to come are compiled together, on every core.
#pragma once

#include "engine/campaign.h"

namespace fp8check::harness {

/// These two need an idle executor, and do nothing for a subject that has no `compile`.
Jit compile_ahead(const std::vector<Case>& cases, const Subject& subject, Executor& executor);
/// For cases of which few may be needed: only as many as there are cores.
Jit compile_the_first(std::vector<Case> cases, const Subject& subject, Executor& executor);

/// The jobs of `source`, which are of one subject, for an executor that takes one at a time.
JobSource compiling_ahead(JobSource source, Executor& executor);

}  // namespace fp8check::harness
