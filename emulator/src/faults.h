// How a launch is stopped, and the words that say where.
#pragma once

#include <stdexcept>
#include <string>

#include "fp8check/emulator/instructions.h"
#include "fp8check/emulator/machine.h"

namespace fp8check::emulator {

/// Carries a Fault out of the launch that it stops.
struct FaultError : std::runtime_error {
  FaultError(Fault::Kind of_kind, const std::string& message)
      : std::runtime_error(message), kind(of_kind) {}

  Fault::Kind kind;
};

/// Such as "kernel.cuh:63".
std::string describe(Site site);
/// Such as "5", or "(1, 2, 0)" in a grid of several dimensions.
std::string describe_block(uint32_t block);
std::string describe(Site site, uint32_t block, uint32_t thread);

/// Stops the launch, naming the line and the thread: by default, the running one.
[[noreturn]] void fault(Fault::Kind kind, const std::string& what, Site site, uint32_t block,
                        uint32_t thread);
[[noreturn]] void fault(Fault::Kind kind, const std::string& what, Site site);
/// Stops it for what is not modelled, such as "an interleaved tensor map".
[[noreturn]] void unsupported(const std::string& what, Site site);

}  // namespace fp8check::emulator
