// The command that runs a recorded case again.
#pragma once

#include "record/record.h"

namespace fp8check::harness {

/// Safe to paste into a shell, whatever the texts hold.
std::string replay_line(const Machine& machine, std::string_view line,
                        std::string_view sanitizer = "");

}  // namespace fp8check::harness
