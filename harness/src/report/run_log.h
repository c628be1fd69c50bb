// Watches a campaign: counts its cases, keeps their entries, and prints the failures as they come.
#pragma once

#include <ostream>

#include "engine/campaign.h"
#include "report/tally.h"

namespace fp8check::harness {

struct RunLogOptions {
  bool shrinks = true;  ///< The first failures of each kernel.
  bool lists_every_case = false;
  bool accepts_bounded = false;
  /// Picks out failures that are expected, and so are not shrunk.
  std::function<bool(const Entry&)> is_known = {};
  /// Gets the record so far, marked as interrupted, every few seconds and when an error ends the
  /// campaign.
  std::function<void(const Record&)> checkpoint = {};
  /// What a person types to run a case again, if not `fp8check replay`.
  std::function<std::string(const Case&)> replay_command = {};
  /// Hears of each case as it finishes.
  std::function<void(const Finished&)> listener = {};
};

class RunLog : public CampaignObserver {
 public:
  /// `heading` comes from begin_record. Its one part, if it has one, says how the cases are chosen.
  RunLog(Record heading, DeviceInfo device, const std::vector<const Subject*>& subjects,
         RunLogOptions options, std::ostream& out, std::ostream& progress);

  /// Runs the campaign under this log.
  CampaignEnd conduct(Executor& executor, const JobSource& next_job, CampaignOptions campaign = {});

  [[nodiscard]] const Tally& tally() const { return tally_; }
  [[nodiscard]] Record record() const;

  bool finished(const Finished& finished) override;
  void shrunk(const Finished& first, const Shrunk& shrunk) override;
  void tick(bool is_shrinking) override;

 private:
  /// The cases since the last line of progress.
  struct Stretch {
    int64_t cases = 0;
    Clock::time_point first = {};
    Clock::time_point last = {};
  };

  [[nodiscard]] Entry entry_of(const Finished& finished) const;
  void checkpoint();

  Record heading_;
  DeviceInfo device_;
  RunLogOptions options_;
  std::ostream& out_;
  std::ostream& progress_;
  Tally tally_;
  std::vector<Entry> entries_;
  std::map<std::pair<const Subject*, Verdict>, int> failures_;
  bool is_interrupted_ = true;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_progress_ = start_;
  Stretch recent_;
  Seconds next_checkpoint_;
};

}  // namespace fp8check::harness
