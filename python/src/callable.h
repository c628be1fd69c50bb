// A Python function as someone else's kernel.
#pragma once

#include "adapters/foreign.h"
#include "bindings.h"
#include "device/device.h"

namespace fp8check::python {

/// `gpu` is the current device's index, or negative for the host. It is never closed: PyTorch
/// remembers its stream, and a kernel may keep the tensors that it was given.
harness::Device& device_for(int gpu);

/// `make_call` is `_calls.Call`, less the arguments that differ from case to case.
harness::Prepared prepare_callable(const nb::callable& make_call, int gpu,
                                   const harness::Call& call, bool inside);

}  // namespace fp8check::python
