// `fp8check bench`.
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "base/errors.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/selftest/planted.h"
#include "engine/target.h"
#include "ops/library_versions.h"
#include "ops/registry.h"
#include "record/origin.h"
#include "report/recorder.h"

namespace fp8check::harness {
namespace {

struct ChosenBenchmark {
  std::string suite;
  Case spec;
  bool is_served;
};

std::vector<ChosenBenchmark> chosen_benchmarks(const BenchOptions& options) {
  std::vector<ChosenBenchmark> chosen;
  for (const std::string& argument : options.cases) {
    for (const Case& c : read_cases(argument)) {
      if (!module_of(c.operation()).make_peer ||
          (!c.kernel.empty() && find_subject_or_planted(c.kernel).operation != &c.operation())) {
        throw InputError(fmt::format("the chosen kernel cannot run {}", in_quotes(to_text(c))));
      }
      if (options.serves && module_of(c.operation()).weights.empty())
        throw InputError(fmt::format("--serve cannot time {}", c.operation().name));
      chosen.push_back({options.serves ? "served" : "custom", c, options.serves});
    }
  }
  if (!chosen.empty()) return chosen;
  for (const Module& module : all_modules()) {
    for (const auto& [suite, settings, is_served] : module.benchmarks) {
      if (fnmatch(options.suites.c_str(), suite.c_str(), 0) != 0) continue;
      chosen.push_back({suite, parse_case(module.operation->name + " " + settings), is_served});
    }
  }
  if (chosen.empty())
    throw InputError(
        fmt::format("no suite matches {}; see `fp8check list`", in_quotes(options.suites)));
  return chosen;
}

/// The one that the case names, or else the fastest of ours that the device runs.
const Subject& subject_to_time(const Case& c, const DeviceInfo& device) {
  if (!c.kernel.empty()) return find_subject_or_planted(c.kernel);
  return *std::find_if(all_subjects().rbegin(), all_subjects().rend(), [&](const Subject& subject) {
    return is_meant_by(c, subject) && !subject.is_peer && subject.runs_on(device);
  });
}

const Subject& peer_for(const Operation& operation) {
  return *std::ranges::find_if(all_subjects(), [&](const Subject& subject) {
    return subject.is_peer && subject.operation == &operation;
  });
}

void print(const std::string& suite, const BenchmarkResult& result) {
  const std::string line = to_text(result.spec);
  if (result.timed()) {
    const auto show = [](const Timing& t) {
      return fmt::format("{:>9.1f} {:>5.1f}%", t.median_us, 100 * t.spread);
    };
    std::cout << fmt::format("{:<14}{}{}{:>7.2f}  {}\n", suite, show(result.ours.timing),
                             show(result.peer.timing), result.ratio(), line);
  } else {
    std::cout << fmt::format("{:<14}not timed: ours is {}, {} is {}  {}\n{}{}", suite,
                             name_of(result.ours.judgement.verdict), result.peer.name,
                             name_of(result.peer.judgement.verdict), line,
                             result.ours.judgement.detail, result.peer.judgement.detail);
  }
  std::cout.flush();
}

Timed record_of(const std::string& suite, const BenchmarkResult& result) {
  const auto side = [](const Candidate& c) {
    return Timed::Side{c.name, c.judgement.verdict, c.judgement.arithmetic, c.timing.median_us,
                       c.timing.spread};
  };
  return {suite,
          to_text(result.spec),
          result.timed() ? result.ratio() : 0,
          side(result.ours),
          side(result.peer),
          result.ours.timing.rounds};
}

void print_summary(const std::map<std::string, std::vector<double>>& ratios) {
  std::cout << fmt::format("\n{:<14}{:>16}{:>9}\n", "suite", "geometric mean", "least");
  for (const auto& [suite, values] : ratios) {
    double logs = 0;
    for (const double ratio : values) logs += std::log(ratio);
    std::cout << fmt::format("{:<14}{:>16.3f}{:>9.3f}\n", suite,
                             std::exp(logs / static_cast<double>(values.size())),
                             std::ranges::min(values));
  }
}

}  // namespace

int bench_command(const BenchOptions& options) {
  const std::vector<ChosenBenchmark> benchmarks = chosen_benchmarks(options);
  Recorder recorder(options.json, "", "");
  const Target target = Target::inspect({DeviceChoice::Kind::cuda});
  const std::unique_ptr<Device> device = target.open();
  std::cout << target.describe()
            << fmt::format("\n{:<14}{:>9} {:>6}{:>9} {:>6}{:>7}  case\n", "suite", "ours, us",
                           "IQR", "peer, us", "IQR", "ratio");

  Record record = begin_record(target.info);
  if (target.info.is_gpu) record.cublaslt = cublaslt_version();
  record.interrupted = true;  // Until the last benchmark.
  std::map<std::string, std::vector<double>> ratios;
  bool wrong = false;
  for (const auto& [suite, c, is_served] : benchmarks) {
    const Module& module = module_of(c.operation());
    const Subject& ours = subject_to_time(c, target.info);
    const std::vector<BenchmarkResult> results =
        is_served
            ? run_serving_benchmark(*device, ours, peer_for(c.operation()), c, module.weights,
                                    options.rounds, options.sweep)
            : run_benchmark(*device, ours, c, module.make_peer, options.rounds, options.sweep);
    for (const BenchmarkResult& result : results) {
      print(suite, result);
      record.results.push_back(record_of(suite, result));
      wrong |= record.results.back().failed();
    }
    if (results.front().timed()) ratios[suite].push_back(results.front().ratio());
    if (recorder.takes_checkpoints()) recorder.save(record);
  }
  record.interrupted = false;
  recorder.save(record);
  print_summary(ratios);
  return wrong || ratios.empty() ? kExitWrong : kExitExact;
}

}  // namespace fp8check::harness
