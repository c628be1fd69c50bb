// The command that runs a recorded case again.
#pragma once

#include "record/record.h"

namespace fp8check::harness {

/// Safe to paste into a shell, whatever the texts hold.
std::string replay_line(const Machine& machine, std::string_view line);
/// For a line of the entry's, with its sanitizer and its plug-in. An entry that has a command of
/// its own gets that instead.
std::string replay_line(const Machine& machine, std::string_view line, const Entry& entry);
/// For the smallest line of one of the record's entries.
std::string replay_line(const Record& record, const Entry& entry);

}  // namespace fp8check::harness
