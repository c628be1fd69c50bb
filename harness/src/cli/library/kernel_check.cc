#include "cli/library/kernel_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <sstream>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "engine/compile_ahead.h"
#include "engine/configs.h"
#include "engine/discovery.h"
#include "engine/fuzzer.h"
#include "engine/plan.h"
#include "record/cases_to_replay.h"
#include "record/origin.h"
#include "record/standing.h"
#include "report/recorder.h"
#include "report/run_log.h"
#include "report/summary.h"

namespace fp8check::harness {
namespace {

constexpr Seconds kDefaultShrinkTime{15};
// For a given number of random cases.
constexpr double kGpuWork = 6e7;
constexpr double kHostWork = 1e7;

PlanOptions plan_options(const Options& options, const DeviceInfo& device) {
  PlanOptions plan{.seed = options.seed, .shapes = options.shapes};
  if (options.cases > 0) {
    plan.cases = options.cases;
    plan.max_work = device.is_gpu ? kGpuWork : kHostWork;
  }
  if (options.fuzz > 0) {
    plan.is_endless = true;
    plan.max_work = kFuzzedWork;
  }
  if (options.max_work > 0) plan.max_work = options.max_work;
  return plan;
}

std::vector<Job> jobs_to_replay(const Subject& subject, const std::string& argument) {
  std::vector<Job> jobs;
  for (const Case& c : cases_to_replay(argument, std::span(&subject, 1))) {
    if (&c.operation() != subject.operation) {
      throw InputError(fmt::format("{} cannot run {}", subject.name, in_quotes(to_text(c))));
    }
    jobs.push_back({std::ssize(jobs), &subject, subject.adopt(c)});
    jobs.back().spec.kernel = subject.name;
  }
  return jobs;
}

bool has_failed(const Survey& surveyed) {
  return !surveyed.ran.empty() && surveyed.ran.back().outcome.verdict == Verdict::wrong;
}

/// The planned jobs and, after a default plan, those of the configurations that it missed.
JobSource until_wrong(JobSource planned, const Survey& surveyed, const Options& options,
                      const Tally& tally, Executor& executor) {
  const Subject* const subject = &surveyed.subject;
  if (has_failed(surveyed)) return jobs_in({{0, subject, surveyed.ran.back().job.spec}});
  return [&, subject, source = compiling_ahead(std::move(planned), executor),
          may_add = options.cases == 0]() mutable -> std::optional<Job> {
    if (tally.count(Verdict::wrong) > 0) return std::nullopt;
    std::optional<Job> job = source();
    if (job || !std::exchange(may_add, false)) return job;
    std::vector<Job> jobs;
    for (const Case& c : tally.kernels().front().configs.missing_cases()) {
      jobs.push_back({tally.cases() + std::ssize(jobs), subject, c});
    }
    source = compiling_ahead(jobs_in(jobs), executor);
    return source();
  };
}

/// Each job depends on those before it, so none is compiled ahead.
JobSource fuzzed_until_wrong(const JobSource& planned, Fuzzer& fuzzer, Seconds time,
                             const Tally& tally) {
  return [&, end = Clock::now() + time]() -> std::optional<Job> {
    const bool is_over = tally.cases() > 0 && Clock::now() >= end;
    return is_over || tally.count(Verdict::wrong) > 0 ? std::nullopt : fuzzer.vary(planned());
  };
}

/// That of the first probe if there is one, since most other cases fit several.
std::string arithmetic_of(const Tally::Kernel& kernel, bool replays) {
  if (!kernel.probes.empty()) return kernel.probes.front().arithmetic;
  if (kernel.subject->operation->describe_probe && !replays) return "";
  const auto commonest = std::ranges::max_element(kernel.arithmetics, {},
                                                  [](const auto& each) { return each.second; });
  return commonest == kernel.arithmetics.end() ? "" : commonest->first;
}

Report report_of(const Record& record) {
  const Standing standing = standing_of(record, {}, Scope::own_shards);
  Report report;
  report.verdict = name_of(standing.verdict);
  report.passed = standing.code == kExitExact;
  report.exact = standing.count(Verdict::exact);
  report.wrong = standing.count(Verdict::wrong);
  report.bounded = standing.count(Verdict::bounded);
  report.refused = standing.count(Verdict::refused);
  for (const SeenWarning& seen : warnings_in(record)) {
    report.warnings.push_back(seen.warning->habit + ": " + seen.warning->example);
  }
  for (const Entry& entry : record.cases) {
    if (entry.judgement.verdict != Verdict::wrong) continue;
    report.failing_case = entry.smallest_line();
    report.diagnosis = entry.judgement.diagnosis;
    break;
  }
  return report;
}

KernelCheck check_and_record(const Subject& given, const Options& options,
                             const CheckSetting& setting, Recorder& recorder) {
  const bool replays = !options.replay.empty();
  const bool discovers = given.with_domain && !replays;
  const Discovery found =
      discovers ? discover_domain(given, *setting.executor(std::nullopt)) : Discovery{given};
  const bool is_confined = discovers && !found.failure;
  const std::unique_ptr<Executor> executor =
      setting.executor(is_confined ? std::optional(found.domain) : std::nullopt);
  const Survey surveyed = replays         ? Survey{found.subject}
                          : found.failure ? Survey{found.subject, {*found.failure}}
                                          : survey(found.subject, *executor);
  const Subject& subject = surveyed.subject;

  const DeviceInfo& device = setting.device;
  const Schedule schedule(replays ? std::vector<const Subject*>() : std::vector{&subject}, device,
                          replays ? PlanOptions() : plan_options(options, device));
  const std::vector<Job> replayed =
      replays ? jobs_to_replay(subject, options.replay) : std::vector<Job>();
  Record heading = begin_record(device);
  heading.parts = {replays ? Part{.source = options.replay, .planned = std::ssize(replayed)}
                           : Part{.seed = options.seed,
                                  .max_work = schedule.max_work(),
                                  .planned = schedule.size()}};
  heading.parts[0].allows_refused = options.allow_refused;

  std::ostringstream text;
  text << fmt::format("seed    {}\nkernel  {}, {}\n\n", options.seed, subject.name,
                      subject.summary);
  const bool fuzzes = options.fuzz > 0 && !replays && !has_failed(surveyed);
  Fuzzer fuzzer(options.seed, schedule.max_work());
  bool has_launched_ptx = false;
  const auto listen = [&](const Finished& finished) {
    has_launched_ptx |= finished.outcome.launched_ptx;
    fuzzer.learn(finished);
  };
  RunLog log(heading, device, {&subject},
             {.shrinks = !replays,
              .lists_every_case = replays,
              .accepts_bounded = options.accept_bounded,
              .replay_command = setting.replay_command,
              .listener = listen},
             text, std::cerr);
  int64_t next = 0;
  const JobSource generated = [&] { return schedule.job(next++); };
  CampaignOptions campaign{.save_directory = options.save, .is_strict = options.strict};
  if (!replays && options.cases == 0) campaign.shrink_time = kDefaultShrinkTime;
  campaign.earlier = surveyed.ran;
  const CampaignEnd end = log.conduct(
      *executor,
      replays  ? jobs_in(replayed)
      : fuzzes ? fuzzed_until_wrong(generated, fuzzer, Seconds(options.fuzz), log.tally())
               : until_wrong(generated, surveyed, options, log.tally(), *executor),
      campaign);

  // A wrapper may have fallen back on code for the CPU, and then its pass says nothing of a GPU.
  if (subject.is_interpreted && !replays && !has_launched_ptx &&
      log.tally().count(Verdict::wrong) == 0 &&
      log.tally().count(Verdict::refused) < log.tally().cases()) {
    throw Unsupported(subject.name +
                      " launched no kernel on the emulator. Check it on a GPU, or "
                      "as code for the CPU.");
  }

  text << log.tally().describe_verdicts();
  // A check that stopped at a failure has left out most classes, and that is no news.
  if (!replays && log.tally().count(Verdict::wrong) == 0) text << log.tally().describe_unreached();
  if (fuzzes) text << fuzzer.describe();
  text << "\n";
  Record record = log.record();
  if (!replays && !fuzzes && options.cases == 0) {
    record.parts[0].refused_configs = log.tally().kernels().front().configs.count_refusing();
  }
  if (setting.follow_up && log.tally().count(Verdict::wrong) == 0) setting.follow_up(record, text);
  recorder.conclude(record, text);
  Report report = report_of(record);
  report.arithmetic = arithmetic_of(log.tally().kernels().front(), replays);
  report.text = text.str();
  return {report, found.domain, end == CampaignEnd::device_lost};
}

}  // namespace

KernelCheck check_kernel(const Subject& subject, const Options& options,
                         const CheckSetting& setting) {
  if (options.cases < 0 || options.seed < 0)
    throw InputError("cases and seed must not be negative");
  if (options.max_work != 0 && !(options.max_work >= 1e6 && options.max_work <= 1e12))
    throw InputError(fmt::format("max_work is {} but must be from 1e6 to 1e12", options.max_work));
  if (options.fuzz != 0 && !(options.fuzz > 0 && options.fuzz <= 1e8))
    throw InputError(fmt::format("fuzz is {} but must be from 0 to 1e8 seconds", options.fuzz));
  if (options.fuzz > 0 && (!subject.is_interpreted || options.cases > 0))
    throw InputError("fuzz needs the emulator, and cannot be given with cases");
  Recorder recorder(options.json, {}, {});
  return recorder.undo_on_usage_error(
      [&] { return check_and_record(subject, options, setting, recorder); });
}

}  // namespace fp8check::harness
