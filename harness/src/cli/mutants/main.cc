// fp8check_mutants: tries the mutants that were built into it, and prints their fates as JSON.
// ci/mutants.sh builds it, runs it and scores the result.
#include <fmt/core.h>
#include <fnmatch.h>
#include <omp.h>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/stop_signals.h"
#include "base/text.h"
#include "cli/mutants/as_foreign.h"
#include "cli/mutants/mutant_hunt.h"
#include "engine/plan.h"
#include "ops/registry.h"
#include "planted/delayed_subject.h"
#include "planted/mutated_kernels.h"

namespace fp8check::harness {
namespace {

struct MutantsOptions {
  bool foreign = false;
  int64_t seed = 0;
  std::vector<std::string> mutants = {"*"};
  std::vector<std::string> apart = {};
  std::vector<std::string> kernels = {};
  std::string cases = {};
  int jobs = omp_get_max_threads();
};

/// The kernels take turns, so that a mutant of shared code soon meets each.
std::vector<Job> default_run(const std::vector<Subject>& subjects, const DeviceInfo& device,
                             int64_t seed) {
  std::vector<Job> jobs;
  for (const Subject& subject : subjects) {
    int64_t index = 0;
    for (const Case& c : plan_for(subject, device, {.seed = seed}).cases) {
      jobs.push_back({index++, &subject, c});
    }
  }
  std::ranges::stable_sort(jobs, {}, &Job::index);
  return jobs;
}

std::vector<Job> given_cases(const std::vector<Subject>& subjects, const std::string& argument) {
  std::vector<Job> jobs;
  for (const Case& c : read_cases(argument)) {
    for (const Subject& subject : subjects) {
      if (c.kernel.empty() ? !is_meant_by(c, subject) : c.kernel != subject.name) continue;
      jobs.push_back({0, &subject, subject.adopt(c)});
      jobs.back().spec.kernel = subject.name;
    }
  }
  return jobs;
}

std::vector<int> mutants_matching(const mutation::Sample& sample,
                                  const std::vector<std::string>& globs) {
  std::set<int> found;
  for (const std::string& glob : globs) {
    bool matches = false;
    for (int i = 0; i < std::ssize(sample.mutants); ++i) {
      if (fnmatch(glob.c_str(), sample.mutants[i].name.c_str(), 0) != 0) continue;
      found.insert(i);
      matches = true;
    }
    if (!matches) throw InputError(fmt::format("no mutant matches {}", in_quotes(glob)));
  }
  return {found.begin(), found.end()};
}

nlohmann::ordered_json describe(const mutation::Mutant& mutant, const MutantFate& fate) {
  nlohmann::ordered_json json{{"name", mutant.name},
                              {"kind", mutant.kind},
                              {"line", mutant.line},
                              {"differs_in", fate.differs_in}};
  if (!fate.catcher) return json;
  const Outcome& outcome = fate.catcher->outcome;
  json["caught_by"] =
      outcome.verdict == Verdict::wrong ? name_of(outcome.failure) : name_of(outcome.verdict);
  json["case"] = to_text(fate.catcher->job.spec);
  return json;
}

int try_mutants(const mutation::Sample& sample, const MutantsOptions& options) {
  std::vector<Subject> ours = make_subjects([](bool /*on_gpu*/) -> const kernels::KernelLibrary& {
    return kernels::libraries::mutated::kernel_library();
  });
  for (const std::string& name : options.kernels) {
    if (find_subject(name).is_peer) throw InputError(name + " is not ours, and has no mutants");
  }
  std::erase_if(ours, [&](const Subject& subject) {
    const bool is_wanted =
        options.kernels.empty() || std::ranges::count(options.kernels, subject.name) > 0;
    return subject.is_peer || !is_wanted;
  });
  std::vector<Subject> subjects = ours;
  if (options.foreign) {
    std::ranges::transform(ours, subjects.begin(), as_foreign);
    if (std::ranges::any_of(ours, has_delayed_mode))
      subjects.push_back(delayed_as_foreign(kernels::libraries::mutated::kernel_library()));
  }
  // A plug-in's kernel runs on a GPU, where a race shows only in its values.
  const Target target =
      Target::inspect({DeviceChoice::Kind::cpu, {.detects_races = !options.foreign}});
  const std::vector<Job> jobs = options.cases.empty()
                                    ? default_run(subjects, target.info, options.seed)
                                    : given_cases(subjects, options.cases);
  fmt::print(stderr, "{} cases are planned\n", jobs.size());

  MutantHuntOptions hunting{static_cast<int>(sample.mutants.size()),
                            mutants_matching(sample, options.mutants), options.jobs};
  for (const int i : hunting.tried) {
    if (std::ranges::count(options.apart, sample.mutants[i].name) > 0) hunting.apart.push_back(i);
  }
  hunting.progress = [next = Clock::now()](int64_t runs, int64_t alive) mutable {
    if (Clock::now() < next) return;
    fmt::print(stderr, "{} cases run, {} mutants left\n", runs, alive);
    next = Clock::now() + std::chrono::seconds(10);
  };
  const StopSignals signals;
  const MutantHunt hunt = hunt_mutants(target, jobs, hunting);

  nlohmann::ordered_json json{{"sample_seed", sample.seed}, {"population", sample.population},
                              {"foreign", options.foreign}, {"seed", options.seed},
                              {"cases", jobs.size()},       {"interrupted", StopSignals::came()}};
  for (const int i : hunting.tried) {
    json["mutants"].push_back(describe(sample.mutants[i], hunt.fates[i]));
  }
  fmt::print("{}\n", json.dump(1));
  for (const Finished& alarm : hunt.false_alarms) {
    fmt::print(stderr, "FALSE ALARM: with no mutant on, {} is {}\n{}", to_text(alarm.job.spec),
               name_of(alarm.outcome.verdict), alarm.outcome.detail);
  }
  return hunt.false_alarms.empty() && !StopSignals::came() ? kExitExact : kExitWrong;
}

int mutants_main(int argc, char** argv) {
  const mutation::Sample sample = mutation::sample();
  MutantsOptions options{.seed = sample.seed};
  CLI::App app("Tries mutants of our kernels on the emulator, and prints their fates as JSON");
  app.add_flag("--foreign", options.foreign, "Treat the kernels as a plug-in's");
  app.add_option("--seed", options.seed, "Of the cases; the sample's by default")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--mutant", options.mutants, "Only those whose names match one of these globs");
  app.add_option("--apart", options.apart, "Mutants that are never on together with the others");
  app.add_option("--kernel", options.kernels, "Only the cases of these kernels");
  app.add_option("--replay", options.cases, "A case, or a file of them, in place of a default run");
  app.add_option("--jobs", options.jobs, "Worker processes")->check(CLI::Range(1, 1024));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitExact : kExitUsage;
  }
  return try_mutants(sample, options);
}

}  // namespace
}  // namespace fp8check::harness

int main(int argc, char** argv) {
  try {
    return fp8check::harness::mutants_main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return fp8check::harness::kExitUsage;
  }
}
