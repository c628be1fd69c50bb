// The functions that the driver gives a kernel.
#pragma once

#include <span>

#include "ptx/program.h"

namespace fp8check::emulator::ptx {

using SystemCall = Word (*)(std::span<const Word> arguments, State& state, Site site);

/// Null unless it is vprintf or __assertfail, with that many arguments.
SystemCall system_call(std::string_view name, size_t arguments);

}  // namespace fp8check::emulator::ptx
