// Runs cases under compute-sanitizer's tools, and traces each finding to its case.
#pragma once

#include <functional>

#include "cli/sanitizer/suppressions.h"
#include "cli/sanitizer/tool.h"
#include "model/case.h"

namespace fp8check::harness {

struct SanitizerPlan {
  SanitizerCommand command;
  std::vector<std::string> tools;
  Suppressions suppressions = {};
  int jobs = 1;
  /// Gets the cases that have just finished, and the record so far.
  std::function<void(const std::vector<Entry>&, const Record&)> progress = {};
};

/// With all the tools if it names none, and with a job for each core if it has none.
SanitizerPlan with_defaults(SanitizerPlan plan);

/// Fills `heading`, which has one part. A case with a finding is wrong. A stop signal ends it
/// early.
Record sanitize(const std::vector<Case>& cases, const SanitizerPlan& plan, const Record& heading);

}  // namespace fp8check::harness
