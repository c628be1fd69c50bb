// The cases of a run. They depend on the seed, the kernels and the kind of device, and never on the
// clock, so the shards of a run together are the run.
#pragma once

#include "engine/executor.h"

namespace fp8check::harness {

struct PlanOptions {
  int64_t seed = 0;
  /// No case of the plan has much more work, the user's shapes aside.
  std::optional<double> max_work = {};
  std::vector<Shape> shapes = {};
  /// The user's own plan: this many random cases, in place of those that are chosen by coverage.
  std::optional<int64_t> cases = {};
  bool is_endless = false;  ///< Random cases, for as long as they are asked for.
};

struct Plan {
  std::vector<Case> cases;
};

/// A default check: the probes, small cases that cover the classes and their pairs, the user's
/// shapes, and production sizes.
Plan plan_for(const Subject& subject, const DeviceInfo& device, const PlanOptions& options);

/// The jobs of a run on several kernels.
class Schedule {
 public:
  /// Throws InputError if a shape suits none of the kernels.
  Schedule(std::vector<const Subject*> subjects, DeviceInfo device, PlanOptions options);

  /// Nothing if it is endless.
  [[nodiscard]] std::optional<int64_t> size() const;
  /// That of a random case.
  [[nodiscard]] double max_work() const;
  /// Nothing past its end.
  [[nodiscard]] std::optional<Job> job(int64_t index) const;
  /// Those that come before any random ones.
  [[nodiscard]] const std::vector<Job>& fixed_jobs() const { return fixed_; }

 private:
  std::vector<const Subject*> subjects_;
  DeviceInfo device_;
  PlanOptions options_;
  std::vector<Job> fixed_;
};

}  // namespace fp8check::harness
