// A record as JUnit XML.
#pragma once

#include "record/standing.h"

namespace fp8check::harness {

/// A test for each case and each benchmark, and a failing one for each shortfall. To stay under
/// GitLab's limit of 30 MB, a large record has one test for many cases of a kernel.
std::string to_junit(const Record& record, const Standing& standing);

}  // namespace fp8check::harness
