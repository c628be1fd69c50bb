// Runs as one page that needs no other file, and runs no script.
#pragma once

#include <span>

#include "report/summary.h"

namespace fp8check::harness {

/// The text of page.css, which the build embeds.
extern const char* const kPageStyle;

/// The page is about `run`. `history`, the oldest first, gives its trends.
std::string to_html(const Run& run, std::span<const Run> history = {});

}  // namespace fp8check::harness
