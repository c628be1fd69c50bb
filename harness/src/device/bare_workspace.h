// initcheck objects to reads of memory that nothing has written, and poison counts as written.
#pragma once

#include "device/device.h"

namespace fp8check::harness {

/// The same device, except that a kernel's workspace is fresh memory that gets no poison. It keeps
/// all memory to its end, so it suits a short list of small cases.
std::unique_ptr<Device> with_bare_workspace(std::unique_ptr<Device> device);

}  // namespace fp8check::harness
