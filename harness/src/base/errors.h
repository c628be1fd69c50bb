// The failures that are not a kernel's, and the program's exit codes.
#pragma once

#include <stdexcept>

#include "fp8check/check.h"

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

/// The emulator cannot run a kernel, which is then neither right nor wrong.
struct Unsupported : InputError {
  using InputError::InputError;
};

using fp8check::NoGpu;

}  // namespace fp8check::harness
