// A campaign runs cases on workers, shrinks the first failures, and reports as it goes.
#pragma once

#include <ostream>

#include "engine/workers.h"
#include "report/tally.h"

namespace fp8check::harness {

struct CampaignResult {
  Tally tally;
  std::vector<Entry> entries = {};  ///< In the order of their indices.
  Seconds elapsed{0};
  bool interrupted = false;
};

struct CampaignOptions {
  int workers = 1;
  Seconds timeout{20};
  bool shrink = true;
  bool list_every_case = false;
  std::filesystem::path save_directory = {};  ///< For shrunk GEMM failures; empty for none.
  /// Gets what has finished, marked as interrupted, every few seconds and when an error ends the
  /// campaign. Its entries are not yet in order.
  std::function<void(const CampaignResult&)> checkpoint = {};
  /// Picks out failures that are expected, and so are not shrunk.
  std::function<bool(const Entry&)> is_known = {};
  /// Runs each job in place of the workers, and leaves signals to the caller. An outcome that has
  /// lost the device ends the campaign.
  std::function<Outcome(const Job&)> run_here = {};
  /// What a person types to run a job again, if not `fp8check replay`.
  std::function<std::string(const Job&)> replay_command = {};
  bool stop_when_wrong = false;
  Seconds shrink_time{120};
};

/// Gives the next job, and nothing when there are no more.
using JobSource = std::function<std::optional<Job>()>;

/// Job `index` of a seed. It depends on nothing else, so the shards of a run together are the run.
Job generate_job(const std::vector<const Subject*>& subjects, const DeviceInfo& device,
                 int64_t seed, int64_t index, double max_work);

/// SIGINT, SIGTERM or SIGHUP ends it early, with what has finished.
CampaignResult run_campaign(const Target& target, const std::vector<const Subject*>& subjects,
                            const JobSource& next_job, const CampaignOptions& options,
                            std::ostream& out, std::ostream& progress);

}  // namespace fp8check::harness
