#include "cli/mutants/mutant_hunt.h"

#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <system_error>

#include "base/stop_signals.h"
#include "engine/workers.h"
#include "planted/mutation_switch.h"
#include "record/shortfalls.h"

namespace fp8check::harness {
namespace {

using mutation::Switch;

/// Most mutants fall to their first few cases. Those that do not are then tried together.
constexpr size_t kCasesAlone = 4;

/// One case, with some mutants on.
struct Attempt {
  size_t job;
  std::vector<int> mutants = {};
  std::shared_ptr<Switch> switches = {};  ///< While it runs.
};

/// All off, in memory that a forked worker shares.
std::shared_ptr<Switch> shared_switches(int count) {
  const size_t bytes = (count + 1) * sizeof(Switch);
  void* const memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return {static_cast<Switch*>(memory), [bytes](Switch* switches) { munmap(switches, bytes); }};
}

/// As a default check decides it. Someone else's fused quantizer is `bounded` at best.
bool passes(const Finished& finished) {
  const Verdict verdict = finished.outcome.verdict;
  return verdict == Verdict::exact ||
         (verdict == Verdict::bounded && finished.job.subject->operation->has_no_single_answer);
}

class MutantHunter {
 public:
  MutantHunter(const Target& target, const std::vector<Job>& jobs, const MutantHuntOptions& options)
      : jobs_(jobs),
        options_(options),
        pool_(target, options.workers, options.timeout),
        untried_(jobs.size()) {
    // So nothing that one mutant corrupts, or teaches a judge, is blamed on the next.
    pool_.distrust_workers();
    hunt_.fates.resize(options.mutants);
  }

  MutantHunt run() {
    for (size_t job = 0; job < jobs_.size(); ++job) waiting_.push_back({job});
    drain([&](const Attempt& attempt, const Finished& finished) { survey(attempt, finished); });

    for (const int mutant : options_.tried) queue_alone(mutant);
    drain([&](const Attempt& attempt, const Finished& finished) {
      settle(attempt, finished);
      queue_alone(attempt.mutants.front());
    });

    for (size_t job = 0; job < jobs_.size(); ++job) {
      std::map<bool, std::vector<int>> groups;
      for (const int mutant : untried_[job]) {
        groups[std::ranges::count(options_.apart, mutant) > 0].push_back(mutant);
      }
      for (const auto& [is_apart, mutants] : groups) waiting_.push_back({job, mutants});
    }
    drain([&](const Attempt& attempt, const Finished& finished) { settle(attempt, finished); });
    return hunt_;
  }

 private:
  [[nodiscard]] bool is_caught(int mutant) const { return hunt_.fates[mutant].catcher.has_value(); }

  void drain(const std::function<void(const Attempt&, const Finished&)>& conclude) {
    while ((!waiting_.empty() || !pool_.is_idle()) && !StopSignals::came()) {
      if (!waiting_.empty() && pool_.has_room()) {
        start(std::move(waiting_.front()));
        waiting_.pop_front();
      } else if (const std::optional<Finished> finished = pool_.poll()) {
        conclude(running_.extract(finished->job.index).mapped(), *finished);
        options_.progress(started_, std::ranges::count_if(options_.tried, [&](int mutant) {
                            return !is_caught(mutant);
                          }));
      }
    }
  }

  void start(Attempt attempt) {
    const auto dropped = std::erase_if(attempt.mutants, [&](int one) { return is_caught(one); });
    if (dropped > 0 && attempt.mutants.empty()) return;
    attempt.switches = shared_switches(options_.mutants);
    for (const int mutant : attempt.mutants) attempt.switches.get()[mutant].is_on = true;
    Job job = jobs_[attempt.job];
    job.index = started_++;
    mutation::switches = attempt.switches.get();
    pool_.submit(job);
    mutation::switches = nullptr;
    running_.emplace(job.index, std::move(attempt));
  }

  /// A case with no mutant on shows which of them it could catch.
  void survey(const Attempt& attempt, const Finished& finished) {
    ++cases_of_[finished.job.subject];
    if (finished.outcome.verdict == Verdict::refused) return;
    if (!passes(finished)) return hunt_.false_alarms.push_back(finished);
    for (const int mutant : options_.tried) {
      if (!attempt.switches.get()[mutant].has_differed) continue;
      untried_[attempt.job].push_back(mutant);
      ++hunt_.fates[mutant].differs_in;
    }
  }

  void queue_alone(int mutant) {
    if (is_caught(mutant) || tried_alone_[mutant]++ >= kCasesAlone) return;
    for (size_t job = 0; job < jobs_.size(); ++job) {
      if (std::erase(untried_[job], mutant) > 0) return waiting_.push_back({job, {mutant}});
    }
  }

  /// Only a mutant that is on alone is ever caught, so trying them together cannot raise a score.
  void settle(const Attempt& attempt, const Finished& finished) {
    const std::vector<int>& mutants = attempt.mutants;
    const Verdict verdict = finished.outcome.verdict;
    const auto has_refused = [&](int one) {
      return refusals_.contains({one, finished.job.subject});
    };
    if (mutants.size() == 1) {
      if (!passes(finished)) blame(mutants.front(), finished);
    } else if (passes(finished)) {
      // One may have kept the kernel from reaching another.
      std::vector<int> hidden = mutants;
      std::erase_if(hidden, [&](int one) { return attempt.switches.get()[one].has_differed; });
      queue_in_parts(attempt.job, hidden, hidden == mutants ? mutants.size() : 1);
    } else if (const auto refuser = std::ranges::find_if(mutants, has_refused);
               verdict == Verdict::refused && refuser != mutants.end()) {
      std::vector<int> others = mutants;
      std::erase(others, *refuser);
      waiting_.push_front({attempt.job, others});
      waiting_.push_front({attempt.job, {*refuser}});
    } else {
      // Halving would wait for a hang again and again.
      queue_in_parts(attempt.job, mutants,
                     finished.outcome.failure == Failure::hang ? mutants.size() : 2);
    }
  }

  void queue_in_parts(size_t job, const std::vector<int>& mutants, size_t parts) {
    for (size_t part = 0; part < parts && !mutants.empty(); ++part) {
      const auto bound = [&](size_t index) {
        return mutants.begin() + static_cast<ptrdiff_t>(mutants.size() * index / parts);
      };
      waiting_.push_front({job, {bound(part), bound(part + 1)}});
    }
  }

  void blame(int mutant, const Finished& finished) {
    const Subject* const subject = finished.job.subject;
    const bool run_passes =
        finished.outcome.verdict == Verdict::refused &&
        100 * ++refusals_[{mutant, subject}] <= kMaxRefusedPercent * cases_of_[subject];
    if (!run_passes && !is_caught(mutant)) hunt_.fates[mutant].catcher = finished;
  }

  const std::vector<Job>& jobs_;
  const MutantHuntOptions& options_;
  WorkerPool pool_;
  MutantHunt hunt_;
  std::vector<std::vector<int>> untried_;  ///< For each job, the mutants that it could catch.
  std::map<int, size_t> tried_alone_;
  std::map<const Subject*, int64_t> cases_of_;
  std::map<std::pair<int, const Subject*>, int64_t> refusals_;
  std::deque<Attempt> waiting_;
  std::map<int64_t, Attempt> running_;
  int64_t started_ = 0;
};

}  // namespace

MutantHunt hunt_mutants(const Target& target, const std::vector<Job>& jobs,
                        const MutantHuntOptions& options) {
  return MutantHunter(target, jobs, options).run();
}

}  // namespace fp8check::harness
