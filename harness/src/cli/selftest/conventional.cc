#include "cli/selftest/conventional.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/campaign.h"
#include "engine/workers.h"
#include "ops/registry.h"

namespace fp8check::harness {
namespace {

constexpr Seconds kUntilHung{120};

template <int kAbsolutePercent, int kRelativePercent>
bool all_close(const MatrixView& expected, const MatrixView& actual) {
  for (int64_t row = 0; row < expected.rows; ++row) {
    for (int64_t col = 0; col < expected.cols; ++col) {
      const double wanted = expected(row, col);
      const double allowed = (kAbsolutePercent + kRelativePercent * std::abs(wanted)) / 100;
      const bool same = same_value(expected.type, expected.bits(row, col), actual.bits(row, col));
      if (!same && !(std::abs(actual(row, col) - wanted) <= allowed)) return false;
    }
  }
  return true;
}

bool is_similar(const MatrixView& expected, const MatrixView& actual) {
  double products = 0;
  double squares = 0;
  for (int64_t row = 0; row < expected.rows; ++row) {
    for (int64_t col = 0; col < expected.cols; ++col) {
      const double x = expected(row, col);
      const double y = actual(row, col);
      products += x * y;
      squares += x * x + y * y;
    }
  }
  return squares == 0 || 1 - 2 * products / squares < 1e-3;
}

struct FixedCase {
  Case spec;
  Matrices right_outputs = {};
};
/// By the name of a kernel.
using FixedCases = std::map<std::string_view, std::vector<FixedCase>>;

/// Hands each outcome to a function, and shrinks none.
class EachOutcome : public CampaignObserver {
 public:
  explicit EachOutcome(std::function<void(const Finished&)> take) : take_(std::move(take)) {}
  bool finished(const Finished& finished) override {
    take_(finished);
    return false;
  }

 private:
  std::function<void(const Finished&)> take_;
};

std::vector<FixedCase> run_unchanged(const Subject& subject, Executor& executor) {
  const Module& module = module_of(*subject.operation);
  std::vector<FixedCase> cases;
  std::vector<Job> jobs;
  for (const std::string& options : module.conventional_options) {
    for (const std::string& shape : module.conventional_shapes) {
      const Case c = with_settings(subject.default_case(), fmt::format("{} {}", shape, options));
      cases.push_back({subject.domain ? subject.domain->nearest(c) : c});
      jobs.push_back({std::ssize(jobs), &subject, cases.back().spec, {.outputs = true}});
    }
  }
  EachOutcome keep([&](const Finished& run) {
    cases[run.job.index].right_outputs = run.outcome.outputs;
    if (run.outcome.verdict == Verdict::exact) return;
    throw FalseAlarm(fmt::format("{} is not exact on '{}':\n{}", subject.name,
                                 to_text(run.job.spec), run.outcome.detail));
  });
  run_campaign(executor, jobs_in(jobs), keep);
  return cases;
}

void compare(const Matrices& right, const Matrices& actual, ConventionalResult& fails) {
  for (size_t t = 0; t < kTolerances.size(); ++t) {
    const auto accepts = [&](const auto& wanted, const auto& found) {
      // The bytes of E8M0 scales may read as NaN, which no tolerance takes.
      return wanted.second.bytes() == found.second.bytes() ||
             kTolerances[t].accepts(wanted.second, found.second);
    };
    fails[t] = fails[t] || !std::ranges::equal(right, actual, accepts);
  }
}

}  // namespace

const std::array<Tolerance, 3> kTolerances{{
    {"PyTorch", "atol = rtol = 0.07", all_close<7, 7>},
    {"vLLM", "atol = 0.15, rtol = 0.5", all_close<15, 50>},
    {"DeepGEMM", "1 - 2 sum(xy) / sum(xx + yy) < 1e-3", is_similar},
}};

std::vector<ConventionalResult> test_conventionally(
    const std::vector<const planted::Fault*>& faults, emulator::Config config, int workers) {
  config.detects_races = false;
  const Target target = Target::inspect({DeviceChoice::Kind::cpu, config});
  for (const planted::Fault* fault : faults) {
    faulty_subject(*fault);  // Subjects must exist before the first worker does.
    control_subject(*fault);
  }
  WorkerPool pool(target, workers, kUntilHung);
  FixedCases fixed;
  for (const planted::Fault* fault : faults) {
    if (fixed.contains(fault->kernel)) continue;
    fixed[fault->kernel] = run_unchanged(control_subject(*fault), pool);
  }

  // A job's index is its fault's. A fault that every tolerance has caught gets no more jobs.
  std::vector<ConventionalResult> results(faults.size());
  size_t fault = 0;
  size_t next = 0;
  const auto next_job = [&]() -> std::optional<Job> {
    for (; fault < faults.size(); ++fault, next = 0) {
      const std::vector<FixedCase>& cases = fixed.at(faults[fault]->kernel);
      if (next == cases.size() || std::ranges::count(results[fault], false) == 0) continue;
      return Job{static_cast<int64_t>(fault),
                 &faulty_subject(*faults[fault]),
                 cases[next++].spec,
                 {.outputs = true}};
    }
    return std::nullopt;
  };
  EachOutcome judge([&](const Finished& run) {
    const std::vector<FixedCase>& cases = fixed.at(faults[run.job.index]->kernel);
    compare(std::ranges::find(cases, run.job.spec, &FixedCase::spec)->right_outputs,
            run.outcome.outputs, results[run.job.index]);
  });
  run_campaign(pool, next_job, judge);
  return results;
}

}  // namespace fp8check::harness
