// How other people's quantize and amax kernels are met.
#pragma once

#include "model/operation.h"

namespace fp8check::harness {

Interface quantize_interface();
Interface amax_interface();

}  // namespace fp8check::harness
