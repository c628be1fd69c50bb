// `fp8check run`, `fuzz` and `replay`: the same campaign, on generated, mutated or given cases.
#include <fmt/core.h>
#include <omp.h>

#include <algorithm>
#include <iostream>
#include <random>
#include <span>
#include <utility>

#include "base/errors.h"
#include "base/stop_signals.h"
#include "base/text.h"
#include "cli/catalogue.h"
#include "cli/commands.h"
#include "engine/discovery.h"
#include "engine/fuzzer.h"
#include "engine/plan.h"
#include "engine/workers.h"
#include "ops/library_versions.h"
#include "record/cases_to_replay.h"
#include "record/origin.h"
#include "report/recorder.h"
#include "report/run_log.h"

namespace fp8check::harness {
namespace {

/// Each worker on a GPU has a context of its own, of about half a gigabyte.
constexpr int kMaxGpuWorkers = 8;

/// Leaves out the kernels that the device cannot run. Throws if that is all of them.
Subjects runnable(Subjects subjects, const Target& target) {
  const Subject& first = *subjects.front();
  std::erase_if(subjects, [&](const Subject* subject) { return !subject->runs_on(target.info); });
  if (!subjects.empty()) return subjects;
  if (!first.why_not_emulated.empty())
    throw Unsupported(fmt::format("unsupported: {}: {}.", first.name, first.why_not_emulated));
  throw NoGpu(fmt::format("{} does not run on {} (sm_{})", first.name, target.info.name,
                          target.info.architecture));
}

NotRun unsupported(const Subject& subject, const Target& target) {
  if (!subject.why_not_emulated.empty()) return {subject.name, subject.why_not_emulated};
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

/// Confines each plug-in's kernel that declares no domain to the one that is found. Returns the
/// questions that were answered wrongly.
std::vector<Finished> discover_domains(Catalogue& catalogue, const Subjects& subjects,
                                       const Target& target, const CheckOptions& options) {
  std::vector<Finished> failures;
  for (const Subject* subject : subjects) {
    if (!subject->with_domain) continue;
    WorkerPool worker(target, 1, Seconds(options.timeout));
    Discovery found = discover_domain(*subject, worker);
    if (found.failure) {
      failures.push_back(*found.failure);
    } else {
      std::cout << fmt::format("domain  of {}, as found: {}\n", subject->name, found.domain);
    }
    found.subject.plugin = subject->plugin;
    catalogue.replace(*subject, std::move(found.subject));
  }
  return failures;
}

/// Reads "4096x14336".
Shape parse_shape(const std::string& text) {
  const KeyPtr size = number_key(KeyName<int64_t>{"a size in --shapes"}, 1, kMaxSize);
  Shape shape;
  for (const std::string& part : split_at('x', text)) shape.push_back(parse_number(*size, part));
  return shape;
}

/// What a run and a replay differ in.
struct Work {
  Record heading;
  Subjects subjects;
  JobSource next_job;
  int usual_workers;
  RunLogOptions log;
  std::vector<Finished> earlier = {};
  bool lists_classes = false;
  Fuzzer* fuzzer = nullptr;
};

/// Runs a campaign, keeps its record, prints the verdict, and returns the exit code.
int conduct(const CheckOptions& options, Recorder& recorder, const Target& target, Work work) {
  work.heading.parts.front().allows_refused = options.allow_refused;
  if (std::ranges::count(work.subjects, "cublaslt", &Subject::name) > 0)
    work.heading.cublaslt = cublaslt_version();
  work.log.accepts_bounded = options.accept_bounded;
  work.log.is_known = [&](const Entry& entry) { return recorder.known().covers(entry); };
  if (recorder.takes_checkpoints()) {
    work.log.checkpoint = [&](const Record& so_far) { recorder.save(so_far); };
  }
  if (work.fuzzer != nullptr) work.log.listener = std::bind_front(&Fuzzer::learn, work.fuzzer);
  RunLog log(work.heading, target.info, work.subjects, work.log, std::cout, std::cerr);
  {
    const StopSignals signals;
    WorkerPool pool(target, options.jobs > 0 ? options.jobs : work.usual_workers,
                    Seconds(options.timeout));
    log.conduct(
        pool, work.next_job,
        {.save_directory = options.save, .earlier = work.earlier, .is_strict = options.strict});
  }
  std::cout << (work.log.lists_every_case ? "\n"
                : work.lists_classes      ? log.tally().describe_coverage()
                                          : log.tally().summarize_unreached())
            << log.tally().describe_verdicts()
            << (work.fuzzer != nullptr ? work.fuzzer->describe() : "") << "\n";
  return recorder.conclude(log.record(), std::cout);
}

int check_generated(const RunOptions& options, Recorder& recorder) {
  const Shard shard = parse_shard(options.shard);
  std::vector<Shape> shapes;
  std::ranges::transform(options.shapes, back_inserter(shapes), parse_shape);
  Catalogue catalogue(options.kernels, options.plugins, options.device);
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
  const std::vector<Finished> earlier = discover_domains(catalogue, subjects, target, options);
  std::cout << std::endl;

  const Schedule schedule(
      subjects, target.info,
      {seed, options.max_work, shapes, options.cases, options.time.has_value()});
  const Clock::time_point began = Clock::now();
  int64_t index = shard.number - 1;
  Fuzzer fuzzer(seed, schedule.max_work());
  const auto next_job = [&]() -> std::optional<Job> {
    const bool is_late = options.time && Clock::now() - began >= Seconds(*options.time);
    if (is_late && index >= std::ssize(schedule.fixed_jobs())) return std::nullopt;
    const std::optional<Job> job = schedule.job(std::exchange(index, index + shard.count));
    return options.fuzzes ? fuzzer.vary(job) : job;
  };
  const int workers = std::min(omp_get_max_threads(), target.info.is_gpu ? kMaxGpuWorkers : 256);
  heading.parts = {{.seed = seed,
                    .shards = {shard},
                    .max_work = schedule.max_work(),
                    .planned = schedule.size()}};
  return conduct(options, recorder, target,
                 {heading,
                  subjects,
                  next_job,
                  workers,
                  {.shrinks = !options.no_shrink},
                  earlier,
                  options.lists_classes,
                  options.fuzzes ? &fuzzer : nullptr});
}

int check_given(const ReplayOptions& options, Recorder& recorder) {
  std::string argument = options.words.front();
  for (const std::string& word : std::span(options.words).subspan(1)) argument += " " + word;
  const Catalogue catalogue(options.kernels, options.plugins, options.device);
  const std::vector<Case> cases = cases_to_replay(argument, catalogue.loaded());

  // All lines are checked before any runs.
  std::vector<Subjects> wanted;
  for (const Case& c : cases) {
    Subjects subjects =
        c.kernel.empty() ? catalogue.chosen() : Subjects{&catalogue.named(c.kernel)};
    std::erase_if(subjects, [&](const Subject* subject) {
      return c.kernel.empty() ? !is_meant_by(c, *subject) : subject->operation != &c.operation();
    });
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
      jobs.push_back({std::ssize(jobs), subject, subject->adopt(cases[i])});
      jobs.back().spec.kernel = subject->name;
      if (std::ranges::find(used, subject) == used.end()) used.push_back(subject);
    }
  }

  if (jobs.empty()) runnable(wanted.front(), target);  // Throws, with the reason.
  for (const NotRun& skipped : heading.not_run)
    std::cout << "skipped " << skipped.what << ", which does not run here\n";

  heading.parts = {{.source = argument, .planned = std::ssize(jobs)}};
  // One worker by default: given cases may be huge, and then the reference wants every core.
  return conduct(options, recorder, target,
                 {heading,
                  used,
                  jobs_in(std::move(jobs)),
                  1,
                  {.shrinks = options.shrink, .lists_every_case = true}});
}

/// Where the emulator only stood in for a missing GPU, what it cannot run is left to one.
int with_a_recorder(const CheckOptions& options, const std::function<int(Recorder&)>& command) {
  Recorder recorder(options.json, options.junit, options.known_failures);
  return recorder.undo_on_usage_error([&] {
    try {
      return command(recorder);
    } catch (const Unsupported& reason) {
      if (options.device.kind != DeviceChoice::Kind::automatic) throw;
      throw NoGpu(std::string("and on the emulator it is ") + reason.what());
    }
  });
}

}  // namespace

int run_command(const RunOptions& options) {
  return with_a_recorder(options, std::bind_front(check_generated, std::cref(options)));
}

int replay_command(const ReplayOptions& options) {
  return with_a_recorder(options, std::bind_front(check_given, std::cref(options)));
}

}  // namespace fp8check::harness
