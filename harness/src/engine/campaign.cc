#include "engine/campaign.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/stop_signals.h"
#include "engine/compile_ahead.h"
#include "engine/second_opinion.h"
#include "model/production.h"
#include "model/shrink.h"

namespace fp8check::harness {
namespace {

class Campaign {
 public:
  Campaign(Executor& executor, CampaignObserver& observer, const CampaignOptions& options)
      : executor_(executor), observer_(observer), options_(options), earlier_(options.earlier) {}

  CampaignEnd run(const JobSource& next_job) {
    while (!StopSignals::came()) {
      // Shrinking wants the executor to itself, so a failure lets it run dry first.
      const bool may_start = to_shrink_.empty() && !device_lost_ && executor_.has_room();
      if (std::optional<Job> job = may_start ? next_job() : std::nullopt) {
        start(std::move(*job));
      } else if (!executor_.is_idle()) {
        if (std::optional<Finished> finished = executor_.poll()) report(std::move(*finished));
      } else if (!to_shrink_.empty()) {
        for (const Finished& failure : std::exchange(to_shrink_, {})) shrink_failure(failure);
      } else {
        return device_lost_ ? CampaignEnd::device_lost : CampaignEnd::complete;
      }
      observer_.tick(false);
    }
    return CampaignEnd::stop_signal;
  }

 private:
  void start(Job job) {
    if (const Key* const key = job.subject->unknown_key_in(job.spec)) {
      return report({job, Outcome::refused("it has no key " + key->name)});
    }
    const auto earlier = std::ranges::find_if(
        earlier_, [&](const Finished& finished) { return finished.job.spec == job.spec; });
    if (earlier != earlier_.end()) {
      report({job, earlier->outcome, earlier->took});
      earlier_.erase(earlier);
      return;
    }
    if (options_.saves_as_found) job.keep.failure_as = save_path(job);
    executor_.submit(std::move(job));
  }

  void note_the_device(const Outcome& outcome) {
    device_lost_ |= outcome.device_lost && !executor_.replaces_a_lost_device();
  }

  void apply_strictness(Outcome& outcome) const {
    if (options_.is_strict && fail_on_warnings(outcome)) outcome.failure = Failure::warning;
  }

  void report(Finished finished) {
    note_the_device(finished.outcome);
    apply_strictness(finished.outcome);
    if (finished.outcome.verdict != Verdict::exact && !finished.outcome.probe.empty()) {
      Job& job = finished.job;
      job.spec = with_settings(job.subject->default_case(), finished.outcome.probe);
      job.spec.kernel = job.subject->name;
    }
    if (finished.outcome.verdict == Verdict::wrong) {
      const Case& c = finished.job.spec;
      if (finished.outcome.device_lost &&
          (has_far_offsets(c, Access::input) || has_far_offsets(c, Access::output))) {
        finished.outcome.detail += "This case has offsets past 2^31, which overflow 32 bits.\n";
      }
      const std::string terms = finished.job.subject->terms_broken_by(finished.job.spec);
      if (!terms.empty() && !finished.job.subject->with_domain) {
        finished.outcome.diagnosis =
            fmt::format("It lies outside the declared domain ({}), and was not refused.", terms);
        finished.outcome.conjecture.clear();
      }
    }
    Finished shown = finished;
    if (!shown.outcome.conjecture.empty())
      shown.outcome.diagnosis.insert(0, "Not confirmed on other data: ");
    if (observer_.finished(shown)) to_shrink_.push_back(std::move(finished));
  }

  /// Nothing once a stop signal has come, which does not wait for the job.
  std::optional<Outcome> run_alone(const Job& job) {
    if (!StopSignals::came()) executor_.submit(job);
    while (!StopSignals::came()) {
      std::optional<Finished> finished = executor_.poll();
      if (!finished) continue;
      note_the_device(finished->outcome);
      apply_strictness(finished->outcome);
      return std::move(finished->outcome);
    }
    return std::nullopt;
  }

  /// Another kind of failure would be another fault, and may hide this one.
  static bool fail_alike(const Outcome& first, const Outcome& second) {
    return first.verdict == second.verdict && first.failure == second.failure &&
           first.fault == second.fault;
  }

  void shrink_failure(const Finished& failure) {
    const Verdict verdict = failure.outcome.verdict;
    const Subject& subject = *failure.job.subject;
    // A bounded case is shrunk in passing, so that it does not use up the time of a check.
    auto deadline = Clock::now() + options_.shrink_time / (verdict == Verdict::wrong ? 1 : 5);
    // Outside another term of the domain, a failure would be another fault.
    const std::string broken = subject.terms_broken_by(failure.job.spec);
    // So would a crash in one of the probes that a judge runs.
    const Failure kind = failure.outcome.failure;
    const Keep keep{.judgement = kind == Failure::none || kind == Failure::wrong_bits ||
                                 kind == Failure::warning};
    bool cut_short = false;
    const auto may_run = [&](const Case& other) {
      cut_short = StopSignals::came() || device_lost_ || Clock::now() > deadline;
      return !cut_short && subject.terms_broken_by(other) == broken;
    };
    const auto outcome_of = [&](const Case& other) -> std::optional<Outcome> {
      observer_.tick(true);
      if (!may_run(other)) return std::nullopt;
      std::optional<Outcome> outcome = run_alone({failure.job.index, &subject, other, keep});
      if (outcome) deadline += Seconds(outcome->jit.seconds);
      return outcome;
    };
    const auto compile = [&](std::vector<Case> next) {
      if (!failure.outcome.jit.compiles) return;
      std::erase_if(next, std::not_fn(may_run));
      deadline += Seconds(compile_the_first(next, subject, executor_).seconds);
    };

    Shrunk shrunk{.job = failure.job,
                  .diagnosis = diagnose_failure(failure.job.spec, failure.outcome, outcome_of)};
    Outcome last = failure.outcome;
    const auto fails = [&](const Case& simpler) {
      const std::optional<Outcome> outcome = outcome_of(simpler);
      if (!outcome || !fail_alike(*outcome, failure.outcome)) return false;
      last = *outcome;
      return true;
    };
    shrunk.job.spec = shrink(failure.job.spec, fails, compile);
    shrunk.job.keep.failure_as = save_path(shrunk.job);
    if (!device_lost_) last = run_alone(shrunk.job).value_or(last);
    cut_short |= StopSignals::came();
    shrunk.extent = device_lost_ ? Shrunk::Extent::device_lost
                    : cut_short  ? Shrunk::Extent::out_of_time
                                 : Shrunk::Extent::minimal;
    // A small case fits more causes than a large one, so this is only a lead.
    if (shrunk.diagnosis.empty() && last.verdict == verdict) {
      const std::string lead = diagnose_failure(shrunk.job.spec, last, outcome_of);
      if (!lead.empty()) shrunk.diagnosis = "In the shrunk case alone: " + lead;
    }
    if (agree_on_groups(shrunk.diagnosis, last.diagnosis)) shrunk.diagnosis = last.diagnosis;

    if (last.verdict == verdict) shrunk.detail = last.detail;
    observer_.shrunk(failure, shrunk);
  }

  [[nodiscard]] std::filesystem::path save_path(const Job& job) const {
    if (options_.save_directory.empty()) return {};
    const auto hash = static_cast<uint32_t>(std::hash<std::string>()(to_text(job.spec)));
    return options_.save_directory / fmt::format("{}-{:08x}.safetensors", job.subject->name, hash);
  }

  Executor& executor_;
  CampaignObserver& observer_;
  const CampaignOptions& options_;
  std::vector<Finished> earlier_;
  std::vector<Finished> to_shrink_;
  bool device_lost_ = false;
};

}  // namespace

CampaignEnd run_campaign(Executor& executor, const JobSource& next_job, CampaignObserver& observer,
                         const CampaignOptions& options) {
  return Campaign(executor, observer, options).run(next_job);
}

JobSource jobs_in(std::vector<Job> jobs) {
  return [jobs = std::move(jobs), next = size_t{0}]() mutable {
    return next < jobs.size() ? std::optional(jobs[next++]) : std::nullopt;
  };
}

Job generate_job(const std::vector<const Subject*>& subjects, const DeviceInfo& device,
                 int64_t seed, int64_t index, double max_work) {
  const int64_t round = index / std::ssize(subjects);
  // Each round starts at a random kernel, or some shard counts would give a shard one kernel only.
  const Random stream = Random(seed).fork(round);
  const Subject* const subject = subjects[(index + stream.fork(0).next() % 1024) % subjects.size()];
  const Random random = stream.fork(subject->name);
  Case c = round < std::ssize(subject->probes) ? subject->probes[round]
                                               : subject->generate(random, max_work);
  c.kernel = subject->name;
  // The gaps between lines cost the emulator only addresses, but a GPU tens of gigabytes.
  if (Random rare = random.fork("far lines");
      !device.is_gpu && !subject->is_peer && rare.percent(8))
    spread_lines(c, rare);
  if (!subject->has_model(device) && round % 2 == 0) make_exact(c);
  return {index, subject, c};
}

}  // namespace fp8check::harness
