// One of our kernels, as fp8check would see it in someone's plug-in.
#pragma once

#include "model/subject.h"

namespace fp8check::harness {

/// It has no tiles, keys, steering or paths, and names no arithmetic or convention. Its domain is
/// all that the interface offers. `ours` must outlive it.
Subject as_foreign(const Subject& ours);

}  // namespace fp8check::harness
