#pragma once

#include "engine/second_opinion.h"

namespace fp8check::harness {

/// For a failure whose numbers say nothing, such as a crash: does it go once the operation's Tail
/// is whole tiles? Empty if not.
std::string diagnose_tail(const Case& failing, const CaseRunner& run);

}  // namespace fp8check::harness
