#pragma once

#include <nanobind/nanobind.h>

namespace fp8check::python {

namespace nb = nanobind;

void bind_checks(nb::module_& module);
void bind_emulator(nb::module_& module);
void bind_reference(nb::module_& module);
void bind_session_record(nb::module_& module);

}  // namespace fp8check::python
