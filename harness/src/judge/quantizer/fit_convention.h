// Chooses among Conventions by a sample of groups, so that the whole of a tensor is computed under
// one of them only.
#pragma once

#include "judge/quantizer/cast_faults.h"
#include "judge/quantizer/conventions.h"

namespace fp8check::harness {

struct Fit {
  Conventions best;  ///< Those that do equally well, the plainest first. Never empty.
  bool is_exact = true;
  /// If it is not exact: a fault with which the first of them explains nearly every wrong code.
  const CastFault* fault = nullptr;
};

Fit fit_convention(Groups groups);

/// Fits all of `result`, and `known` too.
Fit fit_convention(const QuantizeResult& result, Groups known = {});

/// Those of `conventions` under which all the groups are exact.
Conventions exact_among(Conventions conventions, const Groups& groups);

}  // namespace fp8check::harness
