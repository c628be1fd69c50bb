// Cases run in worker processes, so a crash, a sticky CUDA error or a hang costs one case only.
#pragma once

#include "base/child.h"
#include "engine/executor.h"
#include "engine/target.h"

namespace fp8check::harness {

class WorkerPool : public Executor {
 public:
  /// Starts a process that calls `serve_jobs`.
  using StartWorker = std::function<std::unique_ptr<Process>()>;

  /// A kernel hangs if one launch takes longer than `timeout` plus an allowance for its size. Time
  /// in which this process is suspended does not count.
  WorkerPool(StartWorker start, bool on_gpu, int workers, Seconds timeout);
  /// Forks its workers. A job's subject must exist before the first job is submitted.
  WorkerPool(const Target& target, int workers, Seconds timeout);

  /// From now on a worker does one job, and an error that it raises counts as a crash. A forked one
  /// then sees this process as it is at `submit`.
  void distrust_workers() { trusts_workers_ = false; }

  [[nodiscard]] bool has_room() const override;
  [[nodiscard]] bool is_idle() const override;
  [[nodiscard]] bool replaces_a_lost_device() const override { return true; }
  void submit(Job job) override;
  /// Throws what a worker threw.
  std::optional<Finished> poll() override;

 private:
  struct Worker {
    std::unique_ptr<Process> process;
    std::string detour;
    std::optional<Job> job;
    Clock::time_point started;
    bool is_starting = false;
    Seconds allowed{0};
    Seconds waited{0};  ///< Since its last message.
  };

  [[nodiscard]] Seconds limit_for(const Job& job) const;
  std::optional<Finished> read_from(Worker& worker);
  Finished finish(Worker& worker, Outcome outcome) const;

  StartWorker start_;
  bool on_gpu_;
  Seconds timeout_;
  bool trusts_workers_ = true;
  std::vector<Worker> workers_;
};

/// In a worker: checks the parent's jobs until it hangs up. One that was not forked from the parent
/// has a single subject of its own.
void serve_jobs(const Channel& parent, Device& device, const Subject* own_subject = nullptr);

}  // namespace fp8check::harness
