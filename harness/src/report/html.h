// Runs as one page that needs no other file, and runs no script.
#pragma once

#include <span>

#include "report/summary.h"

namespace fp8check::harness {

/// The text of page.css, which the build embeds.
extern const char* const kPageStyle;

/// The page is about the last run. The others show in its trends.
std::string to_html(std::span<const Run> runs);

}  // namespace fp8check::harness
