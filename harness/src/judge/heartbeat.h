// Judging a result that fits no Arithmetic can take longer than any kernel may. So the judge says
// that it is alive, and a watchdog does not take it for a kernel that hangs.
#pragma once

#include <functional>

namespace fp8check::harness {

/// Called often, on the thread that judges.
inline thread_local std::function<void()> heartbeat = [] {};

}  // namespace fp8check::harness
