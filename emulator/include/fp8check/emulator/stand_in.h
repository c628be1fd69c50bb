// What the stand-in for libcudart offers beside CUDA's own functions. Internal.
#pragma once

#include "fp8check/emulator/machine.h"

/// Work then goes to the machine that `current` gives, and to the library's own where that is null.
/// False if `version` is not the library's.
extern "C" bool fp8check_attach_stand_in(const char* version,
                                         fp8check::emulator::Machine* (*current)());
