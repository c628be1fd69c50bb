// Cases run in worker processes, so a crash, a sticky CUDA error or a hang costs one case only.
#pragma once

#include <chrono>

#include "base/child.h"
#include "engine/check.h"
#include "engine/target.h"

namespace fp8check::harness {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Job {
  int64_t index = 0;
  /// Must exist before the first job is submitted: workers find it at the same address.
  const Subject* subject = nullptr;
  Case spec;
  std::filesystem::path save_as = {};
};

struct Finished {
  Job job;
  Outcome outcome;
  Seconds took{0};
};

class WorkerPool {
 public:
  /// A case hangs if it takes longer than `timeout` plus an allowance for its size.
  WorkerPool(const Target& target, int workers, Seconds timeout);

  [[nodiscard]] bool has_room() const;
  [[nodiscard]] bool is_idle() const;
  void submit(Job job);
  /// The next job to finish, or nothing if a second passes first. Throws what a worker threw.
  std::optional<Finished> poll();
  /// One job from start to finish, on an idle pool.
  Outcome run(Job job);

 private:
  struct Worker {
    std::unique_ptr<Child> process;
    std::optional<Job> job;
    Clock::time_point started;
    Clock::time_point deadline;
  };

  void serve(const Channel& parent) const;
  [[nodiscard]] Seconds limit_for(const Case& c) const;
  std::optional<Finished> read_from(Worker& worker);
  static Finished finish(Worker& worker, const Outcome& outcome);

  const Target& target_;
  Seconds timeout_;
  std::vector<Worker> workers_;
};

}  // namespace fp8check::harness
