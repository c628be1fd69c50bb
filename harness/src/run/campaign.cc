#include "run/campaign.h"

#include <fmt/core.h>

#include <algorithm>
#include <cinttypes>
#include <utility>

#include "cases/shrink.h"
#include "record/origin.h"
#include "record/replay_line.h"
#include "run/stop_signals.h"

namespace fp8check::harness {
namespace {

/// Later failures of a kernel mostly repeat the first ones, so they get a line each, and then none.
constexpr int kShrunkPerKernel = 2;
constexpr int kListedPerKernel = 10;
constexpr Seconds kShrinkTime{120};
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
    const StopSignals signals;
    try {
      run_jobs(next_job);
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
        for (const auto& [entry, job] : std::exchange(to_shrink_, {}))
          shrink_failure(result_.entries[entry], job);
      } else if (const std::optional<Finished> finished = pool_.poll()) {
        record(*finished);
      }
      show_progress();
    }
  }

  void record(const Finished& finished) {
    const auto& [job, outcome, took] = finished;
    result_.tally.add(*job.subject, job.spec, outcome, took.count());
    Entry& entry = result_.entries.emplace_back(
        Entry{job.index, job.subject->name, to_text(job.spec), outcome, outcome.digest});
    if (entry.is_off()) entry.paths = outcome.paths;
    add_tile(entry.judgement.maps, outcome.paths);

    // Without a model for the instruction, bounded is the expected verdict.
    const bool expected =
        (outcome.verdict == Verdict::bounded && !job.subject->has_model(target_.info)) ||
        (entry.is_off() && options_.is_known && options_.is_known(entry));
    const bool failed = entry.is_off() && !expected;
    const int failures = failed ? ++failures_[job.subject] : 0;
    const std::string headline =
        fmt::format("{:<8}{}{}\n", name_of(outcome.verdict), entry.line,
                    outcome.arithmetic.empty() ? "" : "  # " + outcome.arithmetic);
    if (options_.list_every_case) {
      out_ << headline << explain(outcome);
    } else if (failed && failures <= kListedPerKernel) {
      out_ << headline << (options_.shrink ? "" : explain(outcome));
    }
    out_.flush();
    if (failed && options_.shrink && failures <= kShrunkPerKernel)
      to_shrink_.emplace_back(result_.entries.size() - 1, job);
  }

  void shrink_failure(Entry& entry, Job job) {
    const auto deadline = Clock::now() + kShrinkTime;
    bool cut_short = false;
    job.spec = shrink(job.spec, [&](const Case& simpler) {
      cut_short = StopSignals::came() || Clock::now() > deadline;
      show_progress("shrinking a failure, ");
      return !cut_short &&
             pool_.run({job.index, job.subject, simpler}).verdict == entry.judgement.verdict;
    });
    job.save_as = save_path(job);
    const Outcome again = pool_.run(job);
    const bool repeats = again.verdict == entry.judgement.verdict;
    entry.shrunk_line = to_text(job.spec);
    entry.shrunk_detail =
        repeats ? again.detail
                : "It fails on some runs only. As first found:\n" + entry.judgement.detail;

    const std::string& diagnosis = entry.judgement.diagnosis;
    out_ << fmt::format(
                "\nCase {} is {}. {}:\n  {}\n{}{}\n", job.index, name_of(entry.judgement.verdict),
                cut_short ? "Shrunk as far as time allowed" : "Shrunk to a minimal case",
                replay_line(machine_of(target_.info), entry.shrunk_line), entry.shrunk_detail,
                diagnosis.empty() ? "" : "As first found: " + diagnosis + "\n")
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
  std::map<const Subject*, int> failures_;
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
  Case c = generate(subject->domain, random, max_work);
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
