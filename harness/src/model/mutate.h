#pragma once

#include "model/case.h"

namespace fp8check::harness {

/// The case with one or a few of its keys changed. It may be unsound.
Case mutate(const Case& parent, Random& random);

}  // namespace fp8check::harness
