#include "engine/executor.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <utility>

namespace fp8check::harness {
namespace {

/// While it lives, a fatal signal first prints its message.
class CrashMessage {
 public:
  explicit CrashMessage(std::string message) {
    message_ = std::move(message);
    struct sigaction action {};
    action.sa_handler = print_and_die;
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &old_[i]);
  }
  ~CrashMessage() { restore(); }
  CrashMessage(const CrashMessage&) = delete;
  CrashMessage& operator=(const CrashMessage&) = delete;

 private:
  static constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
  static inline std::array<struct sigaction, kSignals.size()> old_{};
  static inline std::string message_;

  static void restore() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &old_[i], nullptr);
  }
  static void print_and_die(int signal) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message_.data(), message_.size());
    restore();
    raise(signal);
  }
};

}  // namespace

std::optional<Finished> InProcessExecutor::poll() {
  const Job job = std::exchange(job_, std::nullopt).value();
  const CrashMessage message(
      fmt::format("\nfp8check: wrong, it crashed on '{}'\n", to_text(job.spec)));
  const Clock::time_point began = Clock::now();
  Outcome outcome = check(*job.subject, job.spec, device_, job.keep);
  return Finished{job, std::move(outcome), Clock::now() - began};
}

}  // namespace fp8check::harness
