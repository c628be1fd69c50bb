// What `replay` is given: a case line, a file of them, or a record.
#pragma once

#include <span>

#include "model/subject.h"

namespace fp8check::harness {

/// A name that ends in .json is a record's. `others` are subjects from outside, whose keys a line
/// may have. Throws InputError.
std::vector<Case> cases_to_replay(const std::string& argument, std::span<const Subject> others);

}  // namespace fp8check::harness
