#include "cli/library/kernel_check.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "base/errors.h"
#include "base/text.h"
#include "ops/case_file.h"
#include "record/origin.h"
#include "report/recorder.h"
#include "report/run_log.h"

namespace fp8check::harness {
namespace {

// With these defaults, a check answers within a minute, shrinking included.
constexpr int64_t kDefaultCases = 300;
constexpr Seconds kDefaultTime{30};
constexpr Seconds kDefaultShrinkTime{15};
constexpr double kGpuWork = 6e7;
constexpr double kHostWork = 1e7;

class LastWords {
 public:
  explicit LastWords(std::string words) {
    words_ = std::move(words);
    struct sigaction action {};
    action.sa_handler = speak;
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &old_[i]);
  }
  ~LastWords() { restore(); }
  LastWords(const LastWords&) = delete;
  LastWords& operator=(const LastWords&) = delete;

 private:
  static constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
  static inline std::array<struct sigaction, kSignals.size()> old_{};
  static inline std::string words_;

  static void restore() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &old_[i], nullptr);
  }
  static void speak(int signal) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, words_.data(), words_.size());
    restore();
    raise(signal);
  }
};

std::vector<Case> cases_to_replay(const Subject& subject, const std::string& argument) {
  std::vector<Case> cases = read_cases(argument);
  for (const Case& c : cases) {
    if (c.operation == subject.domain.operation) continue;
    throw InputError(fmt::format("{} cannot run {}", subject.name, in_quotes(to_text(c))));
  }
  return cases;
}

/// That of the first probe if there is one, since most other cases fit several.
std::string arithmetic_of(const Subject& subject, const CampaignResult& result, bool replays) {
  for (const Entry& entry : result.entries) {
    const Verdict verdict = entry.judgement.verdict;
    if (verdict == Verdict::refused || entry.line.find("values=revealing") == std::string::npos)
      continue;
    return verdict == Verdict::exact ? entry.judgement.arithmetic : "";
  }
  if (multiplies(subject.domain.operation) && !replays) return "";
  const auto& found = result.tally.kernels().front().arithmetics;
  const auto commonest =
      std::ranges::max_element(found, {}, [](const auto& each) { return each.second; });
  return commonest == found.end() ? "" : commonest->first;
}

Report report_of(const CampaignResult& result) {
  Report report;
  report.exact = result.tally.count(Verdict::exact);
  report.wrong = result.tally.count(Verdict::wrong);
  report.bounded = result.tally.count(Verdict::bounded);
  report.refused = result.tally.count(Verdict::refused);
  const Verdict verdict = report.wrong > 0     ? Verdict::wrong
                          : report.bounded > 0 ? Verdict::bounded
                          : report.exact > 0   ? Verdict::exact
                                               : Verdict::refused;
  report.verdict = name_of(verdict);
  for (const Entry& entry : result.entries) {
    if (verdict != Verdict::wrong || entry.judgement.verdict != verdict) continue;
    report.failing_case = entry.shrunk_line.empty() ? entry.line : entry.shrunk_line;
    report.diagnosis = entry.judgement.diagnosis;
    break;
  }
  return report;
}

}  // namespace

Outcome check_aloud(const Job& job, Device& device) {
  const LastWords words(fmt::format("\nfp8check: wrong, it crashed on '{}'\n", to_text(job.spec)));
  return check(*job.subject, job.spec, device, job.save_as);
}

Report check_here(const Subject& subject, const DeviceInfo& device, const Options& options,
                  CampaignOptions campaign, const std::vector<Case>& first, Seconds spent) {
  if (options.cases < 0 || options.seed < 0)
    throw InputError("cases and seed must not be negative");
  const bool replays = !options.replay.empty();
  const std::vector<Case> given = replays ? cases_to_replay(subject, options.replay) : first;
  const int64_t planned = replays             ? std::ssize(given)
                          : options.cases > 0 ? options.cases
                                              : kDefaultCases;
  const bool hurries = !replays && options.cases == 0;
  const double max_work = device.is_gpu ? kGpuWork : kHostWork;
  Recorder recorder(options.json, {}, {});
  Record heading = begin_record(device);
  heading.parts = {replays ? Part{.source = options.replay}
                           : Part{.seed = options.seed, .max_work = max_work}};

  const Clock::time_point began = Clock::now();
  int64_t next = 0;
  const auto next_job = [&]() -> std::optional<Job> {
    const int64_t index = next++;
    const bool late =
        hurries && index > std::ssize(given) && spent + (Clock::now() - began) > kDefaultTime;
    if (index >= planned || late) return std::nullopt;
    if (index >= std::ssize(given))
      return generate_job({&subject}, device, options.seed, index, max_work);
    Job job{index, &subject, given[index]};
    job.spec.kernel = subject.name;
    return job;
  };
  campaign.shrink = !replays;
  campaign.list_every_case = replays;
  campaign.stop_when_wrong = !replays;
  campaign.save_directory = options.save;
  if (hurries) campaign.shrink_time = kDefaultShrinkTime;

  std::ostringstream text;
  std::ostringstream progress;
  text << fmt::format("seed    {}\nkernel  {}, {}\n\n", options.seed, subject.name,
                      subject.summary);
  const CampaignResult result =
      run_campaign({device, {}, {}}, {&subject}, next_job, campaign, text, progress);
  text << result.tally.describe_verdicts() << "\n";
  Report report = report_of(result);
  report.arithmetic = arithmetic_of(subject, result, replays);
  report.passed =
      recorder.conclude(record_of(heading, result, options.accept_bounded), text) == kExitExact;
  report.text = text.str();
  return report;
}

}  // namespace fp8check::harness
