// The failures that are not a kernel's, and the program's exit codes.
#pragma once

#include <stdexcept>

namespace fp8check::harness {

enum ExitCode : int {
  kExitExact = 0,
  kExitWrong = 1,
  kExitUsage = 2,
  kExitBounded = 3,
  kExitNoGpu = 77,
};

/// Bad usage, a mistyped case, or a file that cannot be read. The message names the cause.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A GPU was asked for, and there is none that runs FP8.
struct NoGpu : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace fp8check::harness
