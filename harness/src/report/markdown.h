// A run as Markdown, short enough for a comment on a pull request.
#pragma once

#include "report/summary.h"

namespace fp8check::harness {

std::string to_markdown(const Run& run);

}  // namespace fp8check::harness
