// The quick part of a default check: cases that cover a subject's classes, and some more at random.
#pragma once

#include "model/subject.h"

namespace fp8check::harness {

/// The work of each is about `max_work` at most.
std::vector<Case> small_cases(const Subject& subject, const Random& random, double max_work);

}  // namespace fp8check::harness
