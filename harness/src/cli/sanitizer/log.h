// Reads what compute-sanitizer prints.
#pragma once

#include "record/record.h"

namespace fp8check::harness {

struct SanitizerLog {
  /// Each once, however many threads met it. A race has one for each pair of accesses.
  std::vector<Finding> findings;
  bool is_complete = false;  ///< The tool came to its summary.
};

SanitizerLog parse_sanitizer_log(std::string_view text);

/// The message, and a line for each frame.
std::string describe(const Finding& finding);

}  // namespace fp8check::harness
