#include "report/run_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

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

std::string explain(const Judgement& judgement) {
  return judgement.detail + (judgement.diagnosis.empty() ? "" : judgement.diagnosis + "\n");
}

const char* describe(Shrunk::Extent extent) {
  return extent == Shrunk::Extent::device_lost
             ? "It killed the CUDA context, which ends all shrinking"
         : extent == Shrunk::Extent::out_of_time ? "Shrunk as far as time allowed"
                                                 : "Shrunk to a minimal case";
}

}  // namespace

RunLog::RunLog(Record heading, DeviceInfo device, const std::vector<const Subject*>& subjects,
               RunLogOptions options, std::ostream& out, std::ostream& progress)
    : heading_(std::move(heading)),
      device_(std::move(device)),
      options_(std::move(options)),
      out_(out),
      progress_(progress),
      tally_(subjects, device_),
      next_checkpoint_(kCheckpointEvery) {
  heading_.parts.resize(1);
}

CampaignEnd RunLog::conduct(Executor& executor, const JobSource& next_job,
                            CampaignOptions campaign) {
  campaign.saves_as_found = !options_.shrinks;
  try {
    const CampaignEnd end = run_campaign(executor, next_job, *this, campaign);
    is_interrupted_ = end == CampaignEnd::stop_signal;
    return end;
  } catch (const std::exception&) {
    if (!entries_.empty()) checkpoint();
    throw;
  }
}

Record RunLog::record() const {
  Record record = heading_;
  record.interrupted = is_interrupted_;
  record.seconds = Seconds(Clock::now() - start_).count();
  for (const Tally::Kernel& kernel : tally_.kernels()) {
    record.parts[0].kernels.push_back(kernel.subject->name);
    record.kernels.push_back({kernel.subject->name, kernel.coverage, kernel.seconds});
  }
  record.cases = entries_;
  std::ranges::sort(record.cases, {}, &Entry::index);
  return record;
}

Entry RunLog::entry_of(const Finished& finished) const {
  const Job& job = finished.job;
  const Subject& subject = *job.subject;
  const Outcome& outcome = finished.outcome;
  Entry entry{job.index, subject.name, to_text(job.spec), outcome, outcome.digest};
  entry.plugin = subject.plugin;
  entry.accepted = (options_.accepts_bounded || subject.operation->has_no_single_answer) &&
                   outcome.verdict == Verdict::bounded;
  entry.failure = name_of(outcome.failure);
  // A library that declares no domain shows what lies outside it by refusing.
  entry.outside_domain = subject.domain ? !subject.terms_broken_by(job.spec).empty()
                                        : subject.is_peer && outcome.verdict == Verdict::refused;
  if (options_.replay_command && outcome.verdict != Verdict::exact) {
    entry.replay = options_.replay_command(job.spec);
  }
  if (!entry.is_off()) return entry;
  for (const Path& path : outcome.paths) entry.paths.push_back(to_text(path));
  return entry;
}

bool RunLog::finished(const Finished& finished) {
  const Subject& subject = *finished.job.subject;
  const Outcome& outcome = finished.outcome;
  if (options_.listener) options_.listener(finished);
  tally_.add(subject, finished.job.spec, outcome, finished.took.count());
  const Entry& entry = entries_.emplace_back(entry_of(finished));
  if (recent_.cases++ == 0) recent_.first = Clock::now();
  recent_.last = Clock::now();

  // Without a model for the instruction, bounded is the expected verdict.
  const bool may_be_bounded =
      !subject.has_model(device_) || subject.operation->has_no_single_answer;
  const bool expected = (outcome.verdict == Verdict::bounded && may_be_bounded) ||
                        (entry.accepted && outcome.diagnosis.empty()) ||
                        (entry.is_off() && options_.is_known && options_.is_known(entry));
  const bool failed = entry.is_off() && !expected;
  const int failures = failed ? ++failures_[{&subject, outcome.verdict}] : 0;
  const bool is_wrong = outcome.verdict == Verdict::wrong;
  const bool is_listed = failed && failures <= (is_wrong ? kListedPerKernel : kBoundedPerKernel);
  if (options_.lists_every_case || is_listed) {
    out_ << fmt::format("{:<8}{}{}\n", name_of(outcome.verdict), entry.line,
                        outcome.arithmetic.empty() ? "" : "  # " + outcome.arithmetic)
         << (options_.lists_every_case || !options_.shrinks ? explain(outcome) : "") << std::flush;
  }
  return failed && options_.shrinks &&
         failures <= (is_wrong ? kShrunkPerKernel : kBoundedPerKernel);
}

void RunLog::shrunk(const Finished& first, const Shrunk& shrunk) {
  Entry& entry = *std::find_if(entries_.rbegin(), entries_.rend(),
                               [&](const Entry& each) { return each.index == first.job.index; });
  entry.shrunk_line = to_text(shrunk.job.spec);
  entry.shrunk_detail = shrunk.detail.value_or("It fails on some runs only. As first found:\n" +
                                               first.outcome.detail);
  entry.judgement.diagnosis = shrunk.diagnosis;
  if (options_.replay_command) entry.replay = options_.replay_command(shrunk.job.spec);
  out_ << fmt::format("\nCase {} is {}. {}:\n  {}\n{}{}\n", entry.index,
                      name_of(first.outcome.verdict), describe(shrunk.extent),
                      replay_line(heading_, entry), entry.shrunk_detail,
                      shrunk.diagnosis.empty() ? "" : "Diagnosis: " + shrunk.diagnosis + "\n")
       << std::flush;
}

void RunLog::checkpoint() {
  if (!options_.checkpoint) return;
  const Clock::time_point began = Clock::now();
  options_.checkpoint(record());
  const Seconds took = Clock::now() - began;
  next_checkpoint_ = (began - start_) + std::max(kCheckpointEvery, kRestAfterCheckpoint * took);
}

void RunLog::tick(bool is_shrinking) {
  const Clock::time_point now = Clock::now();
  if (now - start_ >= next_checkpoint_) checkpoint();
  if (now - last_progress_ < kProgressEvery) return;
  last_progress_ = now;
  const Part& part = heading_.parts.front();
  const int64_t all = reference::ceil_div(part.planned.value_or(0), part.shards[0].count);
  const Stretch recent = std::exchange(recent_, {});
  std::string outlook;
  if (all > std::ssize(entries_) && recent.cases > 1 && !is_shrinking) {
    const Seconds each = (recent.last - recent.first) / (recent.cases - 1);
    outlook = fmt::format("; at this pace, {:.0f} s to go",
                          (each * (all - std::ssize(entries_))).count());
  }
  progress_ << fmt::format("... {}{}{} cases in {:.0f} s, {} wrong{}\n",
                           is_shrinking ? "shrinking a failure, " : "", entries_.size(),
                           part.planned ? fmt::format(" of {}", all) : "",
                           Seconds(now - start_).count(), tally_.count(Verdict::wrong), outlook)
            << std::flush;
}

}  // namespace fp8check::harness
