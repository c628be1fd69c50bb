// Kernels behind the C interface of fp8check/plugin.h.
#pragma once

#include <filesystem>

#include "adapters/foreign.h"
#include "fp8check/plugin.h"

namespace fp8check::harness {

/// Throws InputError unless the kernel has exactly one function.
Foreign foreign_of(const fp8check_kernel& kernel);

/// The kernels of some shared libraries, which stay loaded. If they are to be `emulated`, they get
/// the stand-in runtime. Throws InputError with the cause.
std::vector<Subject> load_plugins(const std::vector<std::string>& paths, bool emulated);

/// The same for a library that holds no plug-in. Returns a handle for dlsym.
void* load_library(const std::string& path, bool emulated);

}  // namespace fp8check::harness
