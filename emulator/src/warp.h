#pragma once

#include "fp8check/emulator/instructions.h"

namespace fp8check::emulator {

/// Of one, two or four matrices.
Registers ldmatrix(Shared row, int matrices, bool transposed, Site site);
void stmatrix(Shared row, const Registers& registers, int matrices, bool transposed, Site site);

}  // namespace fp8check::emulator
