#include "engine/executor.h"

#include <fmt/core.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "base/errors.h"

namespace fp8check::harness {
namespace {

/// While it lives, a fatal signal or a call of exit() first says what was running.
class DeathNotice {
 public:
  DeathNotice(int file, const std::string& what) {
    [[maybe_unused]] static const bool is_registered =
        std::atexit(print_and_fail) == 0 && std::at_quick_exit(print_and_fail) == 0;
    file_ = file;
    crashed_ = fmt::format("\nfp8check: wrong, it crashed {}\n", what);
    exited_ = fmt::format("\nfp8check: wrong, it made the process exit {}\n", what);
    process_ = getpid();
    struct sigaction action {};
    action.sa_handler = print_and_die;
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &old_[i]);
  }
  ~DeathNotice() { restore(); }
  DeathNotice(const DeathNotice&) = delete;
  DeathNotice& operator=(const DeathNotice&) = delete;

 private:
  static constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
  static inline std::array<struct sigaction, kSignals.size()> old_{};
  static inline std::string crashed_;
  static inline std::string exited_;
  static inline int file_ = STDERR_FILENO;
  static inline pid_t process_ = 0;  ///< A child that the kernel forks may end as it likes.

  static void restore() {
    process_ = 0;
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &old_[i], nullptr);
  }
  static void print(const std::string& text) {
    [[maybe_unused]] const ssize_t written = write(file_, text.data(), text.size());
  }
  static void print_and_die(int signal) {
    if (getpid() == process_) print(crashed_);
    restore();
    raise(signal);
  }
  static void print_and_fail() {
    if (getpid() != process_) return;
    print(exited_);
    _exit(kExitWrong);
  }
};

}  // namespace

Outcome carry_out(const Job& job, Device& device) {
  Outcome outcome;
  if (!job.to_compile.empty()) {
    outcome.jit = job.subject->compile(job.to_compile);
    return outcome;
  }
  emulator::Machine* const machine = device.machine();
  if (machine == nullptr) return check(*job.subject, job.spec, device, job.keep);
  if (job.keep.coverage) machine->coverage.emplace();
  machine->launches_of_ptx = 0;
  outcome = check(*job.subject, job.spec, device, job.keep);
  outcome.launched_ptx = machine->launches_of_ptx > 0;
  if (job.keep.coverage) outcome.coverage = *std::exchange(machine->coverage, std::nullopt);
  return outcome;
}

std::optional<Finished> InProcessExecutor::poll() {
  const Job job = std::exchange(job_, std::nullopt).value();
  const DeathNotice notice(
      error_file_,
      fmt::format("{} '{}'", job.to_compile.empty() ? "on" : "in compiling the cases from",
                  to_text(job.spec)));
  const Clock::time_point began = Clock::now();
  Outcome outcome = carry_out(job, device_);
  return Finished{job, std::move(outcome), Clock::now() - began};
}

}  // namespace fp8check::harness
