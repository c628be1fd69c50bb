// The Conventions that a quantizer might follow. Its scales are explained first and its codes
// second, so the two lists are never multiplied out.
#pragma once

#include "judge/quantizer/quantized.h"

namespace fp8check::harness {

using Conventions = std::vector<Convention>;

/// Each way to make or to take a scale. Floors and caps are read from the groups' own scales.
Conventions scale_rules(const Groups& groups);

/// Each of `rules` with each formula for an element, and each cast.
Conventions with_element_rules(const Conventions& rules, bool makes_scales);

/// Fewest words first, which puts a preset before what merely acts like it.
void sort_by_name(Conventions& conventions);

}  // namespace fp8check::harness
