// Our quantizer's delayed mode, as its owner would wrap it for `delayed_quantize`, which is how a
// plug-in offers one.
#pragma once

#include "library/kernel_library.h"
#include "model/subject.h"

namespace fp8check::harness {

bool has_delayed_mode(const Subject& ours);

/// It runs on the emulator alone, whose launches have ended when they return.
Subject delayed_as_foreign(const kernels::KernelLibrary& emulated);

}  // namespace fp8check::harness
