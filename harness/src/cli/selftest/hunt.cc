#include "cli/selftest/hunt.h"

#include <deque>

#include "engine/campaign.h"
#include "engine/workers.h"
#include "ops/registry.h"

namespace fp8check::harness {
namespace {

/// As `fp8check run` has them on the emulator.
constexpr Seconds kHuntTimeout{20};
constexpr double kHuntWork = 3e7;

/// A hunt has one job out at a time, so its count does not depend on the number of workers. A job's
/// index is its hunt's.
class Hunts : public CampaignObserver {
 public:
  Hunts(const std::vector<const planted::Fault*>& faults, const DeviceInfo& device,
        const HuntOptions& options)
      : device_(device), options_(options) {
    for (const planted::Fault* fault : faults) {
      waiting_.push_back(std::ssize(hunts_));
      hunts_.emplace_back().fault = fault;
      faulty_subject(*fault);  // Subjects must exist before the first worker does.
      control_subject(*fault);
    }
  }

  [[nodiscard]] const std::vector<Hunt>& all() const { return hunts_; }

  std::optional<Job> next_job() {
    if (waiting_.empty()) return std::nullopt;
    const int64_t index = waiting_.front();
    waiting_.pop_front();
    const Hunt& hunt = hunts_[index];
    if (hunt.catcher) return Job{index, &control_subject(*hunt.fault), hunt.catcher->job.spec};
    Case c = generate_job({&find_subject(hunt.fault->kernel)}, device_, options_.seed, hunt.cases,
                          kHuntWork)
                 .spec;
    c.kernel = faulty_subject(*hunt.fault).name;
    return Job{index, &faulty_subject(*hunt.fault), c};
  }

  bool finished(const Finished& finished) override {
    Hunt& hunt = hunts_[finished.job.index];
    if (hunt.catcher) {
      hunt.control = finished.outcome;
      return false;
    }
    ++hunt.cases;
    if (finished.outcome.verdict == Verdict::wrong) hunt.catcher = finished;
    if (hunt.catcher || hunt.cases < options_.max_cases) waiting_.push_front(finished.job.index);
    return false;
  }

 private:
  const DeviceInfo& device_;
  HuntOptions options_;
  std::vector<Hunt> hunts_;
  std::deque<int64_t> waiting_;
};

}  // namespace

std::vector<Hunt> hunt(const Target& target, const std::vector<const planted::Fault*>& faults,
                       const HuntOptions& options) {
  Hunts hunts(faults, target.info, options);
  WorkerPool pool(target, options.workers, kHuntTimeout);
  run_campaign(
      pool, [&] { return hunts.next_job(); }, hunts);
  return hunts.all();
}

}  // namespace fp8check::harness
