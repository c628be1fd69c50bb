// Judging a result that fits no Arithmetic can take long, so the judge lets its caller look up.
#pragma once

#include <functional>

namespace fp8check::harness {

/// Called often, on the thread that judges. Outside a parallel region it may throw, as on Ctrl-C.
inline thread_local std::function<void()> heartbeat = [] {};

}  // namespace fp8check::harness
