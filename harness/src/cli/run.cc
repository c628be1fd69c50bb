// `fp8check run` and `fp8check replay`: the same campaign, on generated or on given cases.
#include <fmt/core.h>
#include <fnmatch.h>
#include <omp.h>

#include <algorithm>
#include <charconv>
#include <iostream>
#include <random>
#include <span>
#include <utility>

#include "cli/commands.h"
#include "errors.h"
#include "files/case_file.h"
#include "files/text.h"
#include "run/record.h"

namespace fp8check::harness {
namespace {

constexpr int64_t kDefaultCases = 2000;
constexpr double kGpuWork = 3e8;
constexpr double kEmulatorWork = 3e7;
/// Each worker on a GPU has a context of its own, of about half a gigabyte.
constexpr int kMaxGpuWorkers = 8;

using Subjects = std::vector<const Subject*>;

Subjects matching(const std::string& glob) {
  Subjects found;
  for (const Subject& subject : all_subjects()) {
    if (glob.empty() ? !subject.is_peer : fnmatch(glob.c_str(), subject.name.c_str(), 0) == 0) {
      found.push_back(&subject);
    }
  }
  if (found.empty())
    throw InputError(fmt::format("no kernel matches {}; see `fp8check list`", in_quotes(glob)));
  return found;
}

/// Leaves out the kernels that the device cannot run. Throws if that is all of them.
Subjects runnable(Subjects subjects, const Target& target) {
  const std::string first = subjects.front()->name;
  std::erase_if(subjects, [&](const Subject* subject) { return !subject->runs_on(target.info); });
  if (!subjects.empty()) return subjects;
  throw NoGpu(fmt::format("{} does not run on {} (sm_{})", first, target.info.name,
                          target.info.architecture));
}

struct Shard {
  int64_t number = 0;
  int64_t count = 0;
};

Shard parse_shard(std::string_view text) {
  Shard shard;
  const auto read = [](std::string_view part, int64_t& value) {
    const auto [stop, error] = std::from_chars(part.begin(), part.end(), value);
    return error == std::errc() && stop == part.end();
  };
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos || !read(text.substr(0, slash), shard.number) ||
      !read(text.substr(slash + 1), shard.count) || shard.number < 1 ||
      shard.number > shard.count || shard.count > 1'000'000) {
    throw InputError(
        fmt::format("--shard {} is not I/N with 1 <= I <= N <= 1000000", in_quotes(text)));
  }
  return shard;
}

Target start(const CheckOptions& options) {
  for (const std::string& path : {options.json, options.junit}) {
    if (!path.empty()) check_writable(path);
  }
  Target target = Target::inspect(options.device);
  std::cout << target.describe();
  return target;
}

CampaignOptions campaign_options(const CheckOptions& options, int default_workers) {
  return {.workers = options.jobs > 0 ? options.jobs : default_workers,
          .timeout = Seconds(options.timeout),
          .save_directory = options.save};
}

int conclude(const CheckOptions& options, RunRecord record) {
  const CampaignResult& result = record.result;
  const int64_t wrong = result.tally.count(Verdict::wrong);
  const int64_t bounded = result.tally.count(Verdict::bounded);
  const int64_t checked = result.tally.cases() - result.tally.count(Verdict::refused);

  int code = kExitWrong;
  std::string verdict;
  if (wrong > 0) {
    verdict = fmt::format("wrong: {} of {} cases", wrong, checked);
  } else if (result.interrupted) {
    verdict = fmt::format("interrupted after {} cases", checked);
  } else if (checked == 0) {
    verdict = "failed: nothing was checked";
  } else if (bounded > 0) {
    verdict = fmt::format("bounded: {} of {} cases fit no known arithmetic", bounded, checked);
    code = options.accept_bounded ? kExitExact : kExitBounded;
  } else {
    verdict = fmt::format("exact: {} case{}", checked, checked == 1 ? "" : "s");
    code = kExitExact;
  }
  std::cout << fmt::format("{}\n{} on {}, in {:.1f} s\n", result.tally.describe_verdicts(), verdict,
                           record.device.name, result.elapsed.count());

  record.accepts_bounded = options.accept_bounded;
  if (!options.json.empty()) write_file(options.json, to_json(record));
  if (!options.junit.empty()) write_file(options.junit, to_junit(record));
  return code;
}

}  // namespace

int run_command(const RunOptions& options) {
  const Shard shard = parse_shard(options.shard);
  const Subjects wanted = matching(options.kernels);
  if (shard.count > 1 && !options.seed)
    throw InputError("--shard needs --seed, so that the shards agree");
  const int64_t seed = options.seed.value_or(std::random_device()() % 1'000'000'000);
  std::cout << "seed    " << seed << std::endl;

  const Target target = start(options);
  const Subjects subjects = runnable(wanted, target);
  for (const Subject* subject : wanted) {
    if (!subject->runs_on(target.info))
      std::cout << "skipped " << subject->name << ", which does not run here\n";
  }
  std::cout << std::endl;

  const double max_work = options.max_work.value_or(target.info.is_gpu ? kGpuWork : kEmulatorWork);
  const Clock::time_point began = Clock::now();
  int64_t index = shard.number - 1;
  const auto next_job = [&]() -> std::optional<Job> {
    const bool done = options.time ? Clock::now() - began >= Seconds(*options.time)
                                   : index >= options.cases.value_or(kDefaultCases);
    if (done) return std::nullopt;
    return generate_job(subjects, target.info, seed, std::exchange(index, index + shard.count),
                        max_work);
  };
  const int workers = std::min(omp_get_max_threads(), target.info.is_gpu ? kMaxGpuWorkers : 256);
  CampaignOptions campaign = campaign_options(options, workers);
  campaign.shrink = !options.no_shrink;
  const CampaignResult result =
      run_campaign(target, subjects, next_job, campaign, std::cout, std::cerr);
  std::cout << result.tally.describe_coverage();
  return conclude(options, {target.info, result, seed, options.shard});
}

int replay_command(const ReplayOptions& options) {
  std::string argument = options.words.front();
  for (const std::string& word : std::span(options.words).subspan(1)) argument += " " + word;
  const std::vector<Case> cases = read_cases(argument);

  // All lines are checked before any runs.
  std::vector<Subjects> wanted;
  for (const Case& c : cases) {
    Subjects subjects =
        c.kernel.empty() ? matching(options.kernels) : Subjects{&find_subject(c.kernel)};
    std::erase_if(subjects,
                  [&](const Subject* subject) { return subject->domain.operation != c.operation; });
    if (subjects.empty())
      throw InputError(fmt::format("the chosen kernel cannot run {}", in_quotes(to_text(c))));
    wanted.push_back(subjects);
  }

  const Target target = start(options);
  std::cout << std::endl;
  std::vector<Job> jobs;
  Subjects used;
  for (size_t i = 0; i < cases.size(); ++i) {
    for (const Subject* subject : runnable(wanted[i], target)) {
      jobs.push_back({std::ssize(jobs), subject, cases[i]});
      jobs.back().spec.kernel = subject->name;
      if (std::ranges::find(used, subject) == used.end()) used.push_back(subject);
    }
  }

  // One worker by default: given cases may be huge, and then the reference wants every core.
  CampaignOptions campaign = campaign_options(options, 1);
  campaign.shrink = options.shrink;
  campaign.list_every_case = true;
  size_t next = 0;
  const auto next_job = [&] {
    return next < jobs.size() ? std::optional(jobs[next++]) : std::nullopt;
  };
  const CampaignResult result =
      run_campaign(target, used, next_job, campaign, std::cout, std::cerr);
  std::cout << "\n";
  return conclude(options, {target.info, result});
}

}  // namespace fp8check::harness
