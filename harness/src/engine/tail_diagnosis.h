#pragma once

#include "model/case.h"

namespace fp8check::harness {

/// For a failure whose numbers say nothing, such as a crash: does it go once the operation's Tail
/// is whole tiles? `passes` runs a case. Empty if not.
std::string diagnose_tail(const Case& failing, const std::function<bool(const Case&)>& passes);

}  // namespace fp8check::harness
