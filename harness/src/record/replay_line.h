// The command that runs a recorded case again.
#pragma once

#include "record/record.h"

namespace fp8check::harness {

/// Safe to paste into a shell, whatever the texts hold.
std::string replay_line(const Machine& machine, std::string_view line);
/// For a line of the entry's, with its sanitizer and its plug-in.
std::string replay_line(const Machine& machine, std::string_view line, const Entry& entry);

}  // namespace fp8check::harness
