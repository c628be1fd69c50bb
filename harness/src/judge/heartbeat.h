// Judging a result that fits no Arithmetic can take long, so the judge lets its caller look up.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace fp8check::harness {

/// Called often, on the thread that judges. Outside a parallel region it may throw, as on Ctrl-C.
inline thread_local std::function<void()> heartbeat = [] {};

/// For someone who waits: what the judge is doing, and how much of that is done.
inline thread_local std::function<void(std::string_view stage, int64_t done, int64_t total)>
    progress_listener;

inline void report_progress(std::string_view stage, int64_t done, int64_t total) {
  heartbeat();
  if (progress_listener) progress_listener(stage, done, total);
}

}  // namespace fp8check::harness
