// The one loop that runs cases. It feeds an executor, shrinks the failures that it is asked to, and
// tells an observer what came of each.
#pragma once

#include "engine/executor.h"

namespace fp8check::harness {

struct Shrunk {
  enum class Extent : uint8_t { minimal, out_of_time, device_lost };

  Job job;  ///< With the smaller case, and the first one's index.
  Extent extent = Extent::minimal;
  /// Of the smaller case, unless that passed when it was run again.
  std::optional<std::string> detail = {};
  std::string diagnosis = {};
};

class CampaignObserver {
 public:
  virtual ~CampaignObserver() = default;

  /// Returns whether to shrink it.
  virtual bool finished(const Finished& finished) = 0;
  virtual void shrunk(const Finished& /*first*/, const Shrunk& /*shrunk*/) {}
  /// Called often, whether or not anything has finished.
  virtual void tick(bool /*is_shrinking*/) {}
};

/// Gives the next job. It is asked again after each job that finishes, and the campaign ends when
/// it has none and none is out.
using JobSource = std::function<std::optional<Job>()>;

struct CampaignOptions {
  /// For the result files of failures; empty for none.
  std::filesystem::path save_directory = {};
  /// Each failure as it is found, and not only those that are shrunk.
  bool saves_as_found = false;
  Seconds shrink_time{120};
  /// Jobs that have run already. When their turn comes, they are not run again.
  std::vector<Finished> earlier = {};
  bool is_strict = false;  ///< A case with a warning is wrong.
};

enum class CampaignEnd : uint8_t { complete, stop_signal, device_lost };

/// Where a StopSignals lives, a signal ends it early.
CampaignEnd run_campaign(Executor& executor, const JobSource& next_job, CampaignObserver& observer,
                         const CampaignOptions& options = {});

/// The jobs of a list, in their order.
JobSource jobs_in(std::vector<Job> jobs);

/// Job `index` of a seed. It depends on nothing else, so the shards of a run together are the run.
Job generate_job(const std::vector<const Subject*>& subjects, const DeviceInfo& device,
                 int64_t seed, int64_t index, double max_work);

}  // namespace fp8check::harness
