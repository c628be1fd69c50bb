// Faulty variants of our kernels, which faults.py defines. At most one fault is on in a process.
#pragma once

#include <span>
#include <string_view>

#include "library/kernel_library.h"

namespace fp8check::planted {

struct Fault {
  std::string_view name;
  std::string_view fault_class;
  std::string_view kernel;  ///< The subject that is tested for it.
  bool needs_gpu;
  /// The source has changed: its context is gone, or some fault no longer compiles.
  bool is_stale;
};

/// Not to be called before main() starts, when it is not yet known what compiled.
std::span<const Fault> faults();

inline constexpr int kNoFault = -1;

/// Takes an index into faults(), or kNoFault.
void activate(int fault);

/// The patched copy. A GPU learns of the active fault in this call, which waits for the device if
/// the fault has changed. So call it after activate(), and the first time outside a graph's
/// capture.
const kernels::KernelLibrary& kernel_library(bool on_gpu);

/// For other subjects, the GPU's library holds the real kernels.
bool is_patched_for_gpu(std::string_view kernel);

}  // namespace fp8check::planted
