// What launches of PTX have executed. Internal.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace fp8check::emulator {

struct Coverage {
  /// A hash for each way that a branch or a predicate went, with how often, roughly.
  std::set<uint64_t> branches = {};
  /// By file, each line that has an instruction, and whether one of them ran.
  std::map<std::string, std::map<int, bool>> lines = {};
};

}  // namespace fp8check::emulator
