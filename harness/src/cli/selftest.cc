#include "cli/selftest.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <omp.h>

#include <algorithm>
#include <iostream>
#include <map>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "cli/selftest/conventional.h"
#include "cli/selftest/hunt.h"
#include "cli/selftest/planted.h"

namespace fp8check::harness {
namespace {

using Faults = std::vector<const planted::Fault*>;

Faults faults_matching(const std::string& glob) {
  Faults found;
  for (const planted::Fault& fault : planted::faults()) {
    if (fnmatch(glob.c_str(), std::string(fault.name).c_str(), 0) == 0) found.push_back(&fault);
  }
  if (found.empty()) throw InputError(fmt::format("no planted fault matches {}", in_quotes(glob)));
  return found;
}

struct Result {
  Hunt hunt;
  ConventionalResult conventional;
};
using Results = std::map<const planted::Fault*, Result>;

/// The faults that are for this kind of device, and whose kernels it runs.
void try_faults(Faults faults, const Target& target, const SelftestOptions& options,
                Results& results) {
  std::erase_if(faults, [&](const planted::Fault* fault) {
    return fault->is_stale || fault->needs_gpu != target.info.is_gpu ||
           !faulty_subject(*fault).runs_on(target.info);
  });
  const int workers = options.jobs > 0 ? options.jobs : omp_get_max_threads();
  const std::vector<Hunt> hunts = hunt(target, faults, {options.seed, options.cases, workers});
  const std::vector<ConventionalResult> usual =
      test_conventionally(faults, target.emulator, workers);
  for (size_t i = 0; i < faults.size(); ++i) results.emplace(faults[i], Result{hunts[i], usual[i]});
}

class Report {
 public:
  explicit Report(bool shows_cases) : shows_cases_(shows_cases) {
    print_row("fault", "kernel", "caught by", "cases", "");
    for (const Tolerance& tolerance : kTolerances)
      std::cout << fmt::format("  {:<8}", tolerance.name);
    std::cout << "\n";
  }

  void add(const planted::Fault& fault, const Result* result) {
    if (std::exchange(last_class_, fault.fault_class) != fault.fault_class) {
      std::cout << fault.fault_class << "\n";
    }
    if (result != nullptr) return add_tried(fault, *result);
    ++(fault.is_stale ? stale_ : skipped_);
    print_row(fault.name, fault.kernel,
              fault.is_stale    ? "STALE: it no longer fits the source"
              : fault.needs_gpu ? "skipped: it needs a GPU"
                                : "skipped: the kernel does not run here",
              "", "\n");
  }

  [[nodiscard]] int conclude() const {
    std::cout << fmt::format("\nfp8check  {:>3} of {} caught; the slowest took {} cases\n", caught_,
                             tried_, most_cases_);
    for (size_t t = 0; t < kTolerances.size(); ++t) {
      std::cout << fmt::format("{:<10}{:>3} of {} caught by fixed shapes with {}\n",
                               kTolerances[t].name, conventional_[t], tried_, kTolerances[t].rule);
    }
    const bool passed = tried_ > 0 && caught_ == tried_ && stale_ == 0 && false_alarms_ == 0;
    std::cout << fmt::format(
        "\n{}: {} caught, {} survived, {} stale, {} skipped, {} false alarms\n",
        passed ? "passed" : "failed", caught_, tried_ - caught_, stale_, skipped_, false_alarms_);
    return passed ? kExitExact : kExitWrong;
  }

 private:
  static void print_row(std::string_view fault, std::string_view kernel, std::string_view check,
                        std::string_view cases, std::string_view end) {
    std::cout << fmt::format("  {:<36}{:<19}{:<16}{:>5}{}", fault, kernel, check, cases, end);
  }

  void add_tried(const planted::Fault& fault, const Result& result) {
    const Hunt& hunt = result.hunt;
    ++tried_;
    print_row(fault.name, fault.kernel,
              hunt.catcher ? name_of(hunt.catcher->outcome.failure) : "SURVIVED",
              std::to_string(hunt.cases), "");
    for (size_t t = 0; t < kTolerances.size(); ++t) {
      std::cout << (result.conventional[t] ? "  caught  " : "  -       ");
      conventional_[t] += result.conventional[t] ? 1 : 0;
    }
    std::cout << "\n";
    if (!hunt.catcher || !hunt.control) return;

    ++caught_;
    most_cases_ = std::max(most_cases_, hunt.cases);
    const bool false_alarm = hunt.control->verdict != Verdict::exact;
    if (shows_cases_ || false_alarm) {
      std::cout << fmt::format("\nfp8check replay --device {} '{}'\n{}\n",
                               fault.needs_gpu ? "cuda" : "cpu", to_text(hunt.catcher->job.spec),
                               hunt.catcher->outcome.detail);
    }
    if (!false_alarm) return;
    ++false_alarms_;
    std::cout << "FALSE ALARM: that case is not exact without the fault either:\n"
              << hunt.control->detail << "\n";
  }

  bool shows_cases_;
  std::string_view last_class_;
  int tried_ = 0;
  int caught_ = 0;
  int stale_ = 0;
  int skipped_ = 0;
  int false_alarms_ = 0;
  int64_t most_cases_ = 0;
  std::array<int, 3> conventional_{};
};

}  // namespace

int selftest_command(const SelftestOptions& options) {
  const Faults faults = faults_matching(options.faults);
  if (!options.ptx.empty()) plant_in_ptx(options.ptx);
  std::cout << "seed    " << options.seed << std::endl;
  std::vector<Target> targets{Target::inspect(options.device)};
  if (targets.front().info.is_gpu) {
    targets.push_back(Target::inspect({DeviceChoice::Kind::cpu, options.device.emulator}));
  }
  for (const Target& target : targets) std::cout << target.describe();
  std::cout << std::endl;

  Results results;
  try {
    for (const Target& target : targets) try_faults(faults, target, options, results);
  } catch (const FalseAlarm& alarm) {
    std::cout << "failed: with no fault planted, " << alarm.what();
    return kExitWrong;
  }
  Report report(faults.size() < planted::faults().size());
  for (const planted::Fault* fault : faults) {
    const auto result = results.find(fault);
    report.add(*fault, result != results.end() ? &result->second : nullptr);
  }
  return report.conclude();
}

}  // namespace fp8check::harness
