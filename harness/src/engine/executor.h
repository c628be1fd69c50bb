// An Executor is where cases run: in this process, or in others that can be replaced.
#pragma once

#include <unistd.h>

#include "base/clock.h"
#include "engine/check.h"

namespace fp8check::harness {

struct Job {
  int64_t index = 0;
  const Subject* subject = nullptr;
  Case spec;
  Keep keep = {};
  /// If there are any, the subject compiles these and no case runs.
  std::vector<Case> to_compile = {};
};

/// Does a job here and now.
Outcome carry_out(const Job& job, Device& device);

struct Finished {
  Job job;
  Outcome outcome;
  Seconds took{0};
};

class Executor {
 public:
  virtual ~Executor() = default;

  [[nodiscard]] virtual bool has_room() const = 0;
  [[nodiscard]] virtual bool is_idle() const = 0;
  /// Whether it can go on after a case that lost the device.
  [[nodiscard]] virtual bool replaces_a_lost_device() const = 0;
  virtual void submit(Job job) = 0;
  /// The next job to finish. Nothing if it has waited a while, and none has.
  virtual std::optional<Finished> poll() = 0;

  /// One job from start to finish, while no other is out.
  Finished run(Job job) {
    submit(std::move(job));
    for (;;) {
      if (std::optional<Finished> finished = poll()) return std::move(*finished);
    }
  }
};

/// Runs each job on the calling thread. If one crashes the process or makes it exit, its case is
/// first written to `error_file`, and the exit code is not 0.
class InProcessExecutor : public Executor {
 public:
  explicit InProcessExecutor(Device& device, int error_file = STDERR_FILENO)
      : device_(device), error_file_(error_file) {}

  [[nodiscard]] bool has_room() const override { return !job_; }
  [[nodiscard]] bool is_idle() const override { return !job_; }
  [[nodiscard]] bool replaces_a_lost_device() const override { return false; }
  void submit(Job job) override { job_ = std::move(job); }
  std::optional<Finished> poll() override;

 private:
  Device& device_;
  int error_file_;
  std::optional<Job> job_;
};

}  // namespace fp8check::harness
