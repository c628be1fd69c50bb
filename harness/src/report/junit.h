// A record as JUnit XML.
#pragma once

#include "record/standing.h"

namespace fp8check::harness {

/// A test for each case and each benchmark. A run that is unfinished or empty gets a failing one
/// too.
std::string to_junit(const Record& record, const Standing& standing);

}  // namespace fp8check::harness
