// One process of compute-sanitizer, around one `fp8check replay`.
#pragma once

#include <filesystem>

#include "record/record.h"

namespace fp8check::harness {

/// On the PATH or in the CUDA Toolkit. Empty if there is none.
std::filesystem::path find_compute_sanitizer();

struct SanitizerCommand {
  std::filesystem::path sanitizer;
  std::vector<std::string> replay;        ///< The program, `replay`, and its options.
  std::vector<std::string> options = {};  ///< Further ones for the tool.
};

struct Sanitized {
  Record record;
  std::vector<Finding> findings;  ///< Of all the cases: the tool cannot tell them apart.
};

/// Nothing if a stop signal came. Throws if the tool or the program did not get to its end.
std::optional<Sanitized> replay_under(const SanitizerCommand& command, const std::string& tool,
                                      const std::vector<std::string>& lines);

}  // namespace fp8check::harness
