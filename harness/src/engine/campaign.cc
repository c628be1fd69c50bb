#include "engine/campaign.h"

#include <fmt/core.h>

#include <algorithm>
#include <cinttypes>
#include <utility>

#include "base/stop_signals.h"
#include "judge/diagnose.h"
#include "model/shrink.h"
#include "record/origin.h"
#include "record/replay_line.h"

namespace fp8check::harness {
namespace {

/// Later failures of a kernel mostly repeat the first ones, so they get a line each, and then none.
constexpr int kShrunkPerKernel = 2;
constexpr int kListedPerKernel = 10;
/// A bounded case is no proven fault, and one example shows what it is like.
constexpr int kBoundedPerKernel = 1;
constexpr Seconds kProgressEvery{5};
constexpr Seconds kCheckpointEvery{2};
/// A checkpoint grows with the run, so they thin out, to take a twentieth of the time at most.
constexpr int kRestAfterCheckpoint = 20;

/// Gives the kernel's tile to the maps that name none.
void add_tile(std::vector<ErrorMap>& maps, const std::vector<std::string>& paths) {
  for (ErrorMap& map : maps) {
    for (const std::string& path : paths) {
      if (map.tile_rows == 0)
        std::sscanf(path.c_str(), "tile: %" SCNd64 "x%" SCNd64, &map.tile_rows, &map.tile_cols);
    }
  }
}

std::string explain(const Judgement& judgement) {
  return judgement.detail + (judgement.diagnosis.empty() ? "" : judgement.diagnosis + "\n");
}

std::string outside_term(const Job& job) {
  const auto& outside = job.subject->domain.outside;
  return outside ? outside(job.spec) : "";
}

class Campaign {
 public:
  Campaign(const Target& target, const std::vector<const Subject*>& subjects,
           const CampaignOptions& options, std::ostream& out, std::ostream& progress)
      : target_(target),
        options_(options),
        out_(out),
        progress_(progress),
        pool_(target, options.workers, options.timeout),
        result_{Tally(subjects)} {}

  CampaignResult run(const JobSource& next_job) {
    std::optional<StopSignals> signals;
    if (!options_.run_here) signals.emplace();
    try {
      options_.run_here ? run_jobs_here(next_job) : run_jobs(next_job);
    } catch (const std::exception&) {
      if (!result_.entries.empty()) checkpoint();
      throw;
    }
    std::ranges::sort(result_.entries, {}, &Entry::index);
    result_.elapsed = Clock::now() - start_;
    result_.interrupted = StopSignals::came();
    return std::move(result_);
  }

 private:
  void run_jobs(const JobSource& next_job) {
    for (bool more = true; !StopSignals::came();) {
      // Shrinking wants the pool to itself, so a failure lets it run dry first.
      while (more && to_shrink_.empty() && pool_.has_room()) {
        std::optional<Job> job = next_job();
        more = job.has_value();
        if (more && !options_.shrink) job->save_as = save_path(*job);
        if (more) pool_.submit(std::move(*job));
      }
      if (pool_.is_idle()) {
        if (to_shrink_.empty()) break;
        shrink_failures();
      } else if (const std::optional<Finished> finished = pool_.poll()) {
        record(*finished);
      }
      show_progress();
    }
  }

  void run_jobs_here(const JobSource& next_job) {
    while (!device_lost_ &&
           !(options_.stop_when_wrong && result_.tally.count(Verdict::wrong) > 0)) {
      std::optional<Job> job = next_job();
      if (!job) return;
      if (!options_.shrink) job->save_as = save_path(*job);
      const Clock::time_point began = Clock::now();
      record({*job, run_one(*job), Clock::now() - began});
      shrink_failures();
    }
  }

  Outcome run_one(const Job& job) {
    if (!options_.run_here) return pool_.run(job);
    Outcome outcome = options_.run_here(job);
    device_lost_ = outcome.device_lost;
    return outcome;
  }

  void record(const Finished& finished) {
    const auto& [job, outcome, took] = finished;
    result_.tally.add(*job.subject, job.spec, outcome, took.count());
    Entry& entry = result_.entries.emplace_back(
        Entry{job.index, job.subject->name, to_text(job.spec), outcome, outcome.digest});
    if (entry.is_off()) entry.paths = outcome.paths;
    entry.plugin = job.subject->plugin;
    add_tile(entry.judgement.maps, outcome.paths);
    if (const std::string term = outside_term(job);
        !term.empty() && outcome.verdict == Verdict::wrong) {
      entry.judgement.diagnosis =
          fmt::format("It lies outside the declared domain ({}), and was not refused.", term);
    }

    // Without a model for the instruction, bounded is the expected verdict.
    const bool expected =
        (outcome.verdict == Verdict::bounded && !job.subject->has_model(target_.info)) ||
        (entry.is_off() && options_.is_known && options_.is_known(entry));
    const bool failed = entry.is_off() && !expected;
    const int failures = failed ? ++failures_[{job.subject, outcome.verdict}] : 0;
    const bool is_wrong = outcome.verdict == Verdict::wrong;
    const std::string headline =
        fmt::format("{:<8}{}{}\n", name_of(outcome.verdict), entry.line,
                    outcome.arithmetic.empty() ? "" : "  # " + outcome.arithmetic);
    if (options_.list_every_case) {
      out_ << headline << explain(entry.judgement);
    } else if (failed && failures <= (is_wrong ? kListedPerKernel : kBoundedPerKernel)) {
      out_ << headline << (options_.shrink ? "" : explain(entry.judgement));
    }
    out_.flush();
    if (failed && options_.shrink && failures <= (is_wrong ? kShrunkPerKernel : kBoundedPerKernel))
      to_shrink_.emplace_back(result_.entries.size() - 1, job);
  }

  void shrink_failures() {
    for (const auto& [entry, job] : std::exchange(to_shrink_, {})) {
      shrink_failure(result_.entries[entry], job);
    }
  }

  void shrink_failure(Entry& entry, Job job) {
    Judgement& first = entry.judgement;
    // A bounded case is shrunk in passing, so that it does not use up the time of a check.
    const Seconds allowed = options_.shrink_time / (first.verdict == Verdict::wrong ? 1 : 5);
    const auto deadline = Clock::now() + allowed;
    // Outside another term of the domain, a failure would be another fault.
    const std::string broken = outside_term(job);
    bool cut_short = false;
    Judgement last = first;
    const auto outcome_of = [&](const Case& other) -> std::optional<Outcome> {
      const Job attempt{job.index, job.subject, other};
      cut_short = StopSignals::came() || device_lost_ || Clock::now() > deadline;
      show_progress("shrinking a failure, ");
      if (cut_short || outside_term(attempt) != broken) return std::nullopt;
      return run_one(attempt);
    };

    if (first.verdict == Verdict::wrong && first.diagnosis.empty()) {
      first.diagnosis = diagnose_tail(job.spec, [&](const Case& rounded) {
        const std::optional<Outcome> outcome = outcome_of(rounded);
        return outcome &&
               (outcome->verdict == Verdict::exact || outcome->verdict == Verdict::bounded);
      });
    }
    job.spec = shrink(job.spec, [&](const Case& simpler) {
      const std::optional<Outcome> outcome = outcome_of(simpler);
      if (outcome && outcome->verdict == first.verdict) last = *outcome;
      return outcome && outcome->verdict == first.verdict;
    });
    job.save_as = save_path(job);
    const Judgement again = device_lost_ ? last : run_one(job);
    entry.shrunk_line = to_text(job.spec);
    entry.shrunk_detail = again.verdict == first.verdict
                              ? again.detail
                              : "It fails on some runs only. As first found:\n" + first.detail;
    if (first.diagnosis.empty()) first.diagnosis = again.diagnosis;

    const char* const extent = device_lost_ ? "It killed the CUDA context, which ends all shrinking"
                               : cut_short  ? "Shrunk as far as time allowed"
                                            : "Shrunk to a minimal case";
    out_ << fmt::format("\nCase {} is {}. {}:\n  {}\n{}{}\n", job.index, name_of(first.verdict),
                        extent,
                        options_.replay_command
                            ? options_.replay_command(job)
                            : replay_line(machine_of(target_.info), entry.shrunk_line, entry),
                        entry.shrunk_detail,
                        first.diagnosis.empty() ? "" : "Diagnosis: " + first.diagnosis + "\n")
         << std::flush;
  }

  [[nodiscard]] std::filesystem::path save_path(const Job& job) const {
    if (options_.save_directory.empty()) return {};
    const auto hash = static_cast<uint32_t>(std::hash<std::string>()(to_text(job.spec)));
    return options_.save_directory / fmt::format("{}-{:08x}.safetensors", job.subject->name, hash);
  }

  void checkpoint() {
    if (!options_.checkpoint) return;
    const Clock::time_point began = Clock::now();
    result_.elapsed = began - start_;
    result_.interrupted = true;
    options_.checkpoint(result_);
    const Seconds took = Clock::now() - began;
    next_checkpoint_ = result_.elapsed + std::max(kCheckpointEvery, kRestAfterCheckpoint * took);
  }

  void show_progress(std::string_view activity = "") {
    const Clock::time_point now = Clock::now();
    if (now - start_ >= next_checkpoint_) checkpoint();
    if (now - last_progress_ < kProgressEvery) return;
    last_progress_ = now;
    progress_ << fmt::format("... {}{} cases in {:.0f} s, {} wrong\n", activity,
                             result_.entries.size(), Seconds(now - start_).count(),
                             result_.tally.count(Verdict::wrong))
              << std::flush;
  }

  const Target& target_;
  const CampaignOptions& options_;
  std::ostream& out_;
  std::ostream& progress_;
  WorkerPool pool_;
  CampaignResult result_;
  std::map<std::pair<const Subject*, Verdict>, int> failures_;
  bool device_lost_ = false;
  std::vector<std::pair<size_t, Job>> to_shrink_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_progress_ = start_;
  Seconds next_checkpoint_ = kCheckpointEvery;
};

}  // namespace

Job generate_job(const std::vector<const Subject*>& subjects, const DeviceInfo& device,
                 int64_t seed, int64_t index, double max_work) {
  const int64_t round = index / std::ssize(subjects);
  // Each round starts at a random kernel, or some shard counts would give a shard one kernel only.
  const Random stream = Random(seed).fork(round);
  const Subject* const subject = subjects[(index + stream.fork(0).next() % 1024) % subjects.size()];
  Random random = stream;
  for (const char letter : subject->name) random = random.fork(letter);
  Case c = round < std::ssize(subject->probes) ? subject->probes[round]
                                               : generate(subject->domain, random, max_work);
  c.kernel = subject->name;
  // The gaps between lines cost the emulator only addresses, but a GPU tens of gigabytes.
  if (Random rare = random.fork(-1); !device.is_gpu && !subject->is_peer && rare.percent(8))
    spread_lines(c, rare);
  if (!subject->has_model(device) && round % 2 == 0) make_exact(c);
  return {index, subject, c};
}

CampaignResult run_campaign(const Target& target, const std::vector<const Subject*>& subjects,
                            const JobSource& next_job, const CampaignOptions& options,
                            std::ostream& out, std::ostream& progress) {
  return Campaign(target, subjects, options, out, progress).run(next_job);
}

}  // namespace fp8check::harness
