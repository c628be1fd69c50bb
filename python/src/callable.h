// A Python function as someone else's kernel.
#pragma once

#include "adapters/foreign.h"
#include "bindings.h"
#include "device/device.h"

namespace fp8check::python {

/// `gpu` is the current device's index, or negative for the host. It is never closed: PyTorch
/// remembers its stream, and a kernel may keep the tensors that it was given.
harness::Device& device_for(int gpu);
/// The same for the emulator.
harness::Device& emulator_for(int architecture);

/// `make_call` is `_calls.Call`, less the arguments that differ from case to case.
harness::Prepared prepare_callable(const nb::callable& make_call, int gpu,
                                   const harness::Call& call, bool inside);

/// `compile` is `_calls.compile_ahead`, less the same.
harness::Jit compile_callable(const nb::callable& compile, const std::vector<harness::Case>& cases);

/// A torch tensor of at least so many bytes, with a guard page at each end.
nb::object allocate_between_guard_pages(int gpu, size_t bytes);

}  // namespace fp8check::python
