// `fp8check run` and `fp8check replay`: the same campaign, on generated or on given cases.
#include <fmt/core.h>
#include <fnmatch.h>
#include <omp.h>

#include <algorithm>
#include <iostream>
#include <random>
#include <span>
#include <utility>

#include "adapters/plugin.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/commands.h"
#include "ops/case_file.h"
#include "record/origin.h"
#include "report/recorder.h"
#include "report/run_log.h"

namespace fp8check::harness {
namespace {

constexpr int64_t kDefaultCases = 2000;
constexpr double kGpuWork = 3e8;
constexpr double kEmulatorWork = 3e7;
/// Each worker on a GPU has a context of its own, of about half a gigabyte.
constexpr int kMaxGpuWorkers = 8;

using Subjects = std::vector<const Subject*>;

/// The kernels that a command can choose from: those of its plug-ins if it has any, or else ours.
class Catalogue {
 public:
  explicit Catalogue(const CheckOptions& options)
      : glob_(options.kernels), loaded_(load_plugins(options.plugins)) {}

  [[nodiscard]] Subjects chosen() const {
    Subjects found;
    for (const Subject& subject : loaded_.empty() ? all_subjects() : loaded_) {
      const bool by_default = !subject.is_peer || !loaded_.empty();
      if (glob_.empty() ? by_default : fnmatch(glob_.c_str(), subject.name.c_str(), 0) == 0) {
        found.push_back(&subject);
      }
    }
    if (found.empty())
      throw InputError(fmt::format("no kernel matches {}; see `fp8check list`", in_quotes(glob_)));
    return found;
  }

  [[nodiscard]] const Subject& named(const std::string& name) const {
    const auto found = std::ranges::find(loaded_, name, &Subject::name);
    return found != loaded_.end() ? *found : find_subject(name);
  }

  /// Plug-ins that hold only CPU code need no GPU, even where there is one.
  [[nodiscard]] bool is_for_the_host() const {
    const auto needs_gpu = [](const Subject& subject) { return !subject.runs_on({}); };
    return !loaded_.empty() && std::ranges::none_of(loaded_, needs_gpu);
  }

 private:
  std::string glob_;
  std::vector<Subject> loaded_;
};

/// Leaves out the kernels that the device cannot run. Throws if that is all of them.
Subjects runnable(Subjects subjects, const Target& target) {
  const std::string first = subjects.front()->name;
  std::erase_if(subjects, [&](const Subject* subject) { return !subject->runs_on(target.info); });
  if (!subjects.empty()) return subjects;
  throw NoGpu(fmt::format("{} does not run on {} (sm_{})", first, target.info.name,
                          target.info.architecture));
}

NotRun unsupported(const Subject& subject, const Target& target) {
  return {subject.name,
          fmt::format("it does not run on {} (sm_{})", target.info.name, target.info.architecture)};
}

Target start(const CheckOptions& options, const Catalogue& catalogue) {
  DeviceChoice choice = options.device;
  if (choice.kind == DeviceChoice::Kind::automatic && catalogue.is_for_the_host()) {
    choice.kind = DeviceChoice::Kind::cpu;
  }
  Target target = Target::inspect(choice);
  std::cout << target.describe();
  return target;
}

CampaignOptions campaign_options(const CheckOptions& options, int default_workers) {
  return {.workers = options.jobs > 0 ? options.jobs : default_workers,
          .timeout = Seconds(options.timeout),
          .save_directory = options.save};
}

Recorder recorder_for(const CheckOptions& options) {
  return {options.json, options.junit, options.known_failures};
}

/// Runs a campaign, keeps its record, prints the verdict, and returns the exit code.
int conduct(const CheckOptions& options, Recorder& recorder, const Target& target,
            const Subjects& subjects, const JobSource& next_job, CampaignOptions campaign,
            const Record& heading) {
  const auto record = [&](const CampaignResult& result) {
    return record_of(heading, result, options.accept_bounded);
  };
  campaign.is_known = [&](const Entry& entry) { return recorder.known().covers(entry); };
  if (recorder.takes_checkpoints())
    campaign.checkpoint = [&](const CampaignResult& result) { recorder.save(record(result)); };
  const CampaignResult result =
      run_campaign(target, subjects, next_job, campaign, std::cout, std::cerr);
  std::cout << (campaign.list_every_case ? "\n" : result.tally.describe_coverage())
            << result.tally.describe_verdicts() << "\n";
  return recorder.conclude(record(result), std::cout);
}

int check_generated(const RunOptions& options, Recorder& recorder) {
  const Shard shard = parse_shard(options.shard);
  const Catalogue catalogue(options);
  const Subjects wanted = catalogue.chosen();
  if (shard.count > 1 && !options.seed)
    throw InputError("--shard needs --seed, so that the shards agree");
  const int64_t seed = options.seed.value_or(std::random_device()() % 1'000'000'000);
  std::cout << "seed    " << seed << std::endl;

  const Target target = start(options, catalogue);
  const Subjects subjects = runnable(wanted, target);
  Record heading = begin_record(target.info);
  for (const Subject* subject : wanted) {
    if (subject->runs_on(target.info)) continue;
    std::cout << "skipped " << subject->name << ", which does not run here\n";
    heading.not_run.push_back(unsupported(*subject, target));
  }
  if (!target.why_no_gpu.empty()) heading.not_run.push_back({"the GPU", target.why_no_gpu});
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
  heading.parts = {{.seed = seed, .shards = {shard}, .max_work = max_work}};
  if (!options.time) heading.parts[0].planned = options.cases.value_or(kDefaultCases);
  return conduct(options, recorder, target, subjects, next_job, campaign, heading);
}

int check_given(const ReplayOptions& options, Recorder& recorder) {
  std::string argument = options.words.front();
  for (const std::string& word : std::span(options.words).subspan(1)) argument += " " + word;
  const std::vector<Case> cases = read_cases(argument);

  const Catalogue catalogue(options);

  // All lines are checked before any runs.
  std::vector<Subjects> wanted;
  for (const Case& c : cases) {
    Subjects subjects =
        c.kernel.empty() ? catalogue.chosen() : Subjects{&catalogue.named(c.kernel)};
    std::erase_if(subjects,
                  [&](const Subject* subject) { return subject->domain.operation != c.operation; });
    if (subjects.empty())
      throw InputError(fmt::format("the chosen kernel cannot run {}", in_quotes(to_text(c))));
    wanted.push_back(subjects);
  }

  Target target = start(options, catalogue);
  target.bare_workspace = options.bare_workspace;
  std::cout << std::endl;
  Record heading = begin_record(target.info);
  std::vector<Job> jobs;
  Subjects used;
  for (size_t i = 0; i < cases.size(); ++i) {
    for (const Subject* subject : wanted[i]) {
      if (!subject->runs_on(target.info)) {
        heading.add_not_run(unsupported(*subject, target));
        continue;
      }
      jobs.push_back({std::ssize(jobs), subject, cases[i]});
      jobs.back().spec.kernel = subject->name;
      if (std::ranges::find(used, subject) == used.end()) used.push_back(subject);
    }
  }

  if (jobs.empty()) runnable(wanted.front(), target);  // Throws, with the reason.
  for (const NotRun& skipped : heading.not_run)
    std::cout << "skipped " << skipped.what << ", which does not run here\n";

  // One worker by default: given cases may be huge, and then the reference wants every core.
  CampaignOptions campaign = campaign_options(options, 1);
  campaign.shrink = options.shrink;
  campaign.list_every_case = true;
  size_t next = 0;
  const auto next_job = [&] {
    return next < jobs.size() ? std::optional(jobs[next++]) : std::nullopt;
  };
  heading.parts = {{.source = argument, .planned = std::ssize(jobs)}};
  return conduct(options, recorder, target, used, next_job, campaign, heading);
}

}  // namespace

int run_command(const RunOptions& options) {
  Recorder recorder = recorder_for(options);
  return recorder.undo_on_usage_error([&] { return check_generated(options, recorder); });
}

int replay_command(const ReplayOptions& options) {
  Recorder recorder = recorder_for(options);
  return recorder.undo_on_usage_error([&] { return check_given(options, recorder); });
}

}  // namespace fp8check::harness
