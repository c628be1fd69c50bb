// While one of these lives, Ctrl-C, SIGTERM and SIGHUP ask the run to stop, and do not kill it.
#pragma once

#include <array>
#include <csignal>

namespace fp8check::harness {

class StopSignals {
 public:
  StopSignals() {
    for (size_t i = 0; i < kSignals.size(); ++i) {
      old_[i] = std::signal(kSignals[i], note);
      if (kSignals[i] == SIGHUP && old_[i] == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // nohup.
    }
  }
  ~StopSignals() {
    // A signal often comes twice, to the process and to its group. The second must not kill it
    // while it writes the record.
    const bool stopping = came();
    came_ = 0;
    for (size_t i = 0; i < kSignals.size() && !stopping; ++i) std::signal(kSignals[i], old_[i]);
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  static bool came() { return came_ != 0; }

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};
  static inline volatile std::sig_atomic_t came_ = 0;

  static void note(int /*signal*/) { came_ = 1; }

  std::array<void (*)(int), kSignals.size()> old_{};
};

}  // namespace fp8check::harness
