#include "run/campaign.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "cases/shrink.h"

namespace fp8check::harness {
namespace {

/// Later failures of a kernel mostly repeat the first ones, so they get a line each, and then none.
constexpr int kShrunkPerKernel = 2;
constexpr int kListedPerKernel = 10;
constexpr Seconds kShrinkTime{120};
constexpr Seconds kProgressEvery{5};

volatile std::sig_atomic_t stop_requested = 0;

class StopSignals {
 public:
  StopSignals()
      : old_interrupt_(std::signal(SIGINT, note)), old_terminate_(std::signal(SIGTERM, note)) {}
  ~StopSignals() {
    // A signal often comes twice, to the process and to its group. The second must not kill it
    // while it writes the record.
    if (std::exchange(stop_requested, 0) != 0) return;
    std::signal(SIGINT, old_interrupt_);
    std::signal(SIGTERM, old_terminate_);
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

 private:
  static void note(int /*signal*/) { stop_requested = 1; }

  void (*old_interrupt_)(int);
  void (*old_terminate_)(int);
};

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
    for (bool more = true; stop_requested == 0;) {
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
    std::ranges::sort(result_.entries, {}, &Entry::index);
    result_.elapsed = Clock::now() - start_;
    result_.interrupted = stop_requested != 0;
    return std::move(result_);
  }

 private:
  void record(const Finished& finished) {
    const auto& [job, outcome] = finished;
    result_.tally.add(*job.subject, job.spec, outcome);
    const Entry& entry = result_.entries.emplace_back(
        Entry{job.index, job.subject->name, to_text(job.spec), outcome, outcome.digest});

    // Without a model for the instruction, bounded is the expected verdict.
    const bool failed = outcome.verdict == Verdict::wrong || (outcome.verdict == Verdict::bounded &&
                                                              job.subject->has_model(target_.info));
    const int failures = failed ? ++failures_[job.subject] : 0;
    const std::string headline =
        fmt::format("{:<8}{}{}\n", name_of(outcome.verdict), entry.line,
                    outcome.arithmetic.empty() ? "" : "  # " + outcome.arithmetic);
    if (options_.list_every_case) {
      out_ << headline << outcome.detail;
    } else if (failed && failures <= kListedPerKernel) {
      out_ << headline << (options_.shrink ? "" : outcome.detail);
    }
    out_.flush();
    if (failed && options_.shrink && failures <= kShrunkPerKernel)
      to_shrink_.emplace_back(result_.entries.size() - 1, job);
  }

  void shrink_failure(Entry& entry, Job job) {
    const auto deadline = Clock::now() + kShrinkTime;
    bool cut_short = false;
    job.spec = shrink(job.spec, [&](const Case& simpler) {
      cut_short = stop_requested != 0 || Clock::now() > deadline;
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

    const std::string device = target_.info.is_gpu ? "cuda"
                               : target_.info.architecture == emulator::Config().architecture
                                   ? "cpu"
                                   : fmt::format("cpu --arch sm_{}", target_.info.architecture);
    out_ << fmt::format("\nCase {} is {}. {}:\n  fp8check replay --device {} '{}'\n{}\n", job.index,
                        name_of(entry.judgement.verdict),
                        cut_short ? "Shrunk as far as time allowed" : "Shrunk to a minimal case",
                        device, entry.shrunk_line, entry.shrunk_detail)
         << std::flush;
  }

  [[nodiscard]] std::filesystem::path save_path(const Job& job) const {
    if (options_.save_directory.empty()) return {};
    const auto hash = static_cast<uint32_t>(std::hash<std::string>()(to_text(job.spec)));
    return options_.save_directory / fmt::format("{}-{:08x}.safetensors", job.subject->name, hash);
  }

  void show_progress(std::string_view activity = "") {
    const Clock::time_point now = Clock::now();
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
  if (!subject->has_model(device) && round % 2 == 0) make_exact(c);
  return {index, subject, c};
}

CampaignResult run_campaign(const Target& target, const std::vector<const Subject*>& subjects,
                            const JobSource& next_job, const CampaignOptions& options,
                            std::ostream& out, std::ostream& progress) {
  return Campaign(target, subjects, options, out, progress).run(next_job);
}

}  // namespace fp8check::harness
