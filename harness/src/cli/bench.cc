// `fp8check bench`.
#include <fmt/core.h>
#include <fnmatch.h>

#include <cmath>
#include <iostream>

#include "base/errors.h"
#include "base/text.h"
#include "cli/commands.h"
#include "engine/benchmark.h"
#include "engine/target.h"
#include "ops/case_file.h"
#include "record/origin.h"
#include "report/recorder.h"

namespace fp8check::harness {
namespace {

std::vector<Race> chosen_races(const BenchOptions& options) {
  std::vector<Race> races;
  for (const std::string& argument : options.cases) {
    for (const Case& c : read_cases(argument)) {
      if (!c.kernel.empty() && find_subject(c.kernel).domain.operation != c.operation) {
        throw InputError(fmt::format("the chosen kernel cannot run {}", in_quotes(to_text(c))));
      }
      races.push_back(race_for("custom", c));
    }
  }
  if (!races.empty()) return races;
  races = standard_races();
  std::erase_if(races, [&](const Race& race) {
    return fnmatch(options.suites.c_str(), race.suite.c_str(), 0) != 0;
  });
  if (races.empty())
    throw InputError(
        fmt::format("no suite matches {}; see `fp8check list`", in_quotes(options.suites)));
  return races;
}

void print(const RaceResult& result) {
  const std::string line = to_text(result.race.ours);
  if (result.timed()) {
    const auto show = [](const Timing& t) {
      return fmt::format("{:>9.1f} {:>5.1f}%", t.median_us, 100 * t.spread);
    };
    std::cout << fmt::format("{:<14}{}{}{:>7.2f}  {}\n", result.race.suite,
                             show(result.ours.timing), show(result.peer.timing), result.ratio(),
                             line);
  } else {
    std::cout << fmt::format("{:<14}not timed: ours is {}, {} is {}  {}\n{}{}", result.race.suite,
                             name_of(result.ours.judgement.verdict), result.peer.name,
                             name_of(result.peer.judgement.verdict), line,
                             result.ours.judgement.detail, result.peer.judgement.detail);
  }
  std::cout.flush();
}

Timed record_of(const RaceResult& result) {
  const auto side = [](const Contestant& c) {
    return Timed::Side{c.name, c.judgement.verdict, c.judgement.arithmetic, c.timing.median_us,
                       c.timing.spread};
  };
  return {result.race.suite, to_text(result.race.ours), result.timed() ? result.ratio() : 0,
          side(result.ours), side(result.peer)};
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
  const std::vector<Race> races = chosen_races(options);
  Recorder recorder(options.json, "", "");
  const Target target = Target::inspect({DeviceChoice::Kind::cuda});
  const std::unique_ptr<Device> device = target.open();
  std::cout << target.describe()
            << fmt::format("\n{:<14}{:>9} {:>6}{:>9} {:>6}{:>7}  case\n", "suite", "ours, us",
                           "IQR", "peer, us", "IQR", "ratio");

  Record record = begin_record(target.info);
  record.interrupted = true;  // Until the last race.
  std::map<std::string, std::vector<double>> ratios;
  bool wrong = false;
  for (const Race& race : races) {
    const std::vector<RaceResult> results = run_race(*device, race, options.rounds, options.sweep);
    for (const RaceResult& result : results) {
      print(result);
      record.results.push_back(record_of(result));
      record.results.back().rounds = options.rounds;
      wrong |= result.ours.judgement.verdict == Verdict::wrong ||
               result.peer.judgement.verdict == Verdict::wrong;
    }
    if (results.front().timed()) ratios[race.suite].push_back(results.front().ratio());
    if (recorder.takes_checkpoints()) recorder.save(record);
  }
  record.interrupted = false;
  recorder.save(record);
  print_summary(ratios);
  return wrong || ratios.empty() ? kExitWrong : kExitExact;
}

}  // namespace fp8check::harness
