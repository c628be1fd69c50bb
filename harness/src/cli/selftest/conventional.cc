#include "cli/selftest/conventional.h"

#include <fmt/core.h>
#include <omp.h>
#include <unistd.h>

#include <cmath>
#include <deque>
#include <map>

#include "base/child.h"
#include "base/errors.h"
#include "cli/selftest/hunt.h"
#include "device/probe.h"
#include "engine/check.h"

namespace fp8check::harness {
namespace {

constexpr unsigned kSecondsUntilHung = 120;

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

/// Three aligned shapes, under each of the usual options that the operation has.
std::vector<Case> fixed_cases(Operation operation) {
  const auto shapes =
      multiplies(operation)
          ? std::array{"m=128 n=128 k=128", "m=64 n=128 k=1024", "m=256 n=256 k=256"}
          : std::array{"rows=128 cols=128", "rows=16 cols=4096", "rows=256 cols=512"};
  std::vector<Case> cases;
  for (const char* options :
       {"", "scaling=row", "scaling=block", "bias=bf16", "scale=delayed", "transpose=also"}) {
    for (const char* shape : shapes) {
      try {
        cases.push_back(parse_case(fmt::format("{} {} {}", name_of(operation), shape, options)));
      } catch (const InputError&) {
        // The operation has no such option.
      }
    }
  }
  return cases;
}

struct Run {
  Case spec;
  Outcome outcome;
  std::vector<Matrix> outputs = {};
};

Run run_case(const Subject& subject, const Case& c, Device& device) {
  const std::unique_ptr<Trial> trial = Trial::make(c, device);
  Run run{c, check(subject, *trial)};
  if (run.outcome.digest == 0) return run;
  for (const GuardedBuffer& buffer : trial->buffers()) {
    if (buffer.access() == Access::output)
      run.outputs.push_back(Matrix::copy_of(buffer.received()));
  }
  return run;
}

std::vector<Run> run_unchanged(const Subject& subject, Device& device) {
  std::vector<Run> runs;
  for (const Case& c : fixed_cases(subject.domain.operation)) {
    const Run& run = runs.emplace_back(run_case(subject, c, device));
    if (run.outcome.verdict == Verdict::exact) continue;
    throw FalseAlarm(
        fmt::format("{} is not exact on '{}':\n{}", subject.name, to_text(c), run.outcome.detail));
  }
  return runs;
}

/// A letter for each tolerance: 'x' if the test fails.
std::string compare(const Subject& faulty, const std::vector<Run>& unchanged, Device& device) {
  std::string failures(kTolerances.size(), '.');
  for (const Run& good : unchanged) {
    const Run run = run_case(faulty, good.spec, device);
    for (size_t t = 0; t < kTolerances.size(); ++t) {
      if (!std::ranges::equal(good.outputs, run.outputs, kTolerances[t].accepts)) failures[t] = 'x';
    }
    if (failures.find('.') == std::string::npos) break;
  }
  return failures;
}

}  // namespace

const std::array<Tolerance, 3> kTolerances{{
    {"PyTorch", "atol = rtol = 0.07", all_close<7, 7>},
    {"vLLM", "atol = 0.15, rtol = 0.5", all_close<15, 50>},
    {"DeepGEMM", "1 - 2 sum(xy) / sum(xx + yy) < 1e-3", is_similar},
}};

std::vector<ConventionalResult> test_conventionally(const std::vector<const PlantedFault*>& faults,
                                                    emulator::Config config, int workers) {
  config.detects_races = false;
  const auto open = [&] {
    std::unique_ptr<Device> device = open_emulator(config);
    identify_instructions(*device);
    return device;
  };
  std::map<std::string_view, std::vector<Run>> unchanged;
  for (const PlantedFault* fault : faults) {
    if (unchanged.contains(fault->kernel)) continue;
    unchanged[fault->kernel] = run_unchanged(control_subject(*fault), *open());
  }

  std::vector<ConventionalResult> results;
  std::deque<Child> running;
  const auto collect = [&] {
    const std::string failures = running.front().channel().receive().value_or("xxx");
    results.push_back({failures[0] == 'x', failures[1] == 'x', failures[2] == 'x'});
    running.pop_front();
  };
  for (const PlantedFault* fault : faults) {
    if (std::ssize(running) == workers) collect();
    running.emplace_back([&](const Channel& parent) {
      alarm(kSecondsUntilHung);
      omp_set_num_threads(1);
      parent.send(compare(faulty_subject(*fault), unchanged.at(fault->kernel), *open()));
    });
  }
  while (!running.empty()) collect();
  return results;
}

}  // namespace fp8check::harness
