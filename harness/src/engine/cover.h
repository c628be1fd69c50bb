// Chooses few cases that together reach each class of a subject, and each pair of settings.
#pragma once

#include "model/subject.h"

namespace fp8check::harness {

/// Equal for two cases that a kernel compiled on demand would run with the same code. Triton
/// compiles for each type and option, and for whether each number is 1 or a multiple of 16.
Value specialization_of(const Case& c);

/// Cases from `pool` that reach all that the whole pool reaches. If the subject compiles,
/// `relatives_of` gives cases with the specialization of a chosen one, which are then preferred.
std::vector<Case> cover(const Subject& subject, const std::vector<Case>& pool,
                        const std::function<std::vector<Case>(const Case&)>& relatives_of);

}  // namespace fp8check::harness
