// compute-sanitizer after a check, for a kernel that the program cannot load: a Python function.
#pragma once

#include <ostream>

#include "cli/sanitizer/sanitize.h"
#include "model/subject.h"

namespace fp8check::harness {

/// Runs some of the record's small cases under the plan's tools, or all if they were replayed, and
/// adds them as a further part. `replay_command` is what a person types to run one again.
void sanitize_a_sample(Record& record, const Subject& subject, const SanitizerPlan& plan,
                       const std::function<std::string(const Case&)>& replay_command,
                       std::ostream& out);

}  // namespace fp8check::harness
