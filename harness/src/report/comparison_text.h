// A comparison in words.
#pragma once

#include "report/comparison.h"

namespace fp8check::harness {

/// For a terminal, with the verdict last.
std::string to_text(const Comparison& comparison, const Record& base, const Record& next);
/// For a pull request, with the verdict first.
std::string to_markdown(const Comparison& comparison, const Record& base, const Record& next);

}  // namespace fp8check::harness
