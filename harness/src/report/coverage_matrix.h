// The cases in each class and on each path, for each kernel, as HTML tables.
#pragma once

#include "record/record.h"

namespace fp8check::harness {

/// Empty if the record has no counts.
std::string coverage_matrix(const Record& record);

}  // namespace fp8check::harness
