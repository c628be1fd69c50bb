// Generates the layouts, strides and misalignments of a case, from the list of its tensors.
#pragma once

#include <set>

#include "model/case.h"

namespace fp8check::harness {

/// The operation's own keys must have their values. A tensor that the case lacks is left alone.
void draw_placements(Case& c, const Random& stream, const std::set<std::string>& fixed_keys);

}  // namespace fp8check::harness
