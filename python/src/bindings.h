#pragma once

#include <nanobind/nanobind.h>

namespace fp8check::python {

namespace nb = nanobind;

void bind_operators(nb::module_& module);

}  // namespace fp8check::python
