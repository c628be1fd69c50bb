// One of our kernels, as fp8check would see it in someone's plug-in.
#pragma once

#include "library/kernel_library.h"
#include "model/subject.h"

namespace fp8check::harness {

/// It has no tiles, keys, steering or paths, and names no arithmetic or convention. Its domain is
/// all that the interface offers. `ours` must outlive it.
Subject as_foreign(const Subject& ours);

/// Our quantizer's delayed mode, as its owner would wrap it for `delayed_quantize`, which is how a
/// plug-in offers one. It runs on the emulator alone, whose launches have ended when they return.
Subject delayed_as_foreign(const kernels::KernelLibrary& emulated);

}  // namespace fp8check::harness
