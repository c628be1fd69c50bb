// Why a quantizer's scales or codes differ from its convention's.
#pragma once

#include "judge/diagnose.h"
#include "judge/quantizer/quantized.h"

namespace fp8check::harness {

/// A Convention that differs from another in one part, and what a kernel that follows it does.
struct Departure {
  Convention convention;
  std::string_view diagnosis;
};

std::vector<Departure> departures_from(const Convention& convention);

/// Names a cause only if it gives the wrong bits, and no other does. Other conventions are tried
/// where this one was declared; otherwise a search has tried them already.
Diagnosis diagnose_quantized(const Expectation& unmet, bool is_declared);

}  // namespace fp8check::harness
