#include "record/cases_to_replay.h"

#include <fmt/core.h>

#include <set>

#include "base/errors.h"
#include "ops/registry.h"
#include "record/json.h"

namespace fp8check::harness {

std::vector<Case> cases_to_replay(const std::string& argument, std::span<const Subject> others) {
  if (!argument.ends_with(".json")) return read_cases(argument, others);
  std::vector<Case> cases;
  std::set<std::string> seen;
  for (const Entry& entry : read_record(argument).cases) {
    try {
      Case c = parse_case(entry.line, others);
      c.kernel = entry.kernel;
      // A case that ran under several sanitizers, or in several parts, is one case.
      if (seen.insert(to_text(c)).second) cases.push_back(std::move(c));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}, case {}: {}", argument, entry.index, error.what()));
    }
  }
  if (cases.empty()) throw InputError(fmt::format("{} holds no cases", argument));
  return cases;
}

}  // namespace fp8check::harness
