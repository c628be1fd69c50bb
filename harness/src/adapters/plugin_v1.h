// The shim for version 1 of the plug-in interface.
#pragma once

#include "fp8check/plugin.h"
#include "model/call.h"

namespace fp8check::harness {

/// The operation of each of the kernel's version 1 functions that is set.
std::vector<std::string> v1_operations(const fp8check_kernel& kernel);
inline constexpr const char* kV1Functions = "gemm, quantize and amax";

/// Terms for what those functions have no argument for.
std::string withheld_from_v1(const fp8check_kernel& kernel);

/// Calls its one such function, and gives what that returns.
std::function<const char*()> bind_v1(const fp8check_kernel& kernel, const Call& call, void* stream);

}  // namespace fp8check::harness
