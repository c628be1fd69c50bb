// What changed between two records.
#pragma once

#include "record/known_failures.h"

namespace fp8check::harness {

struct ComparePolicy {
  double slowdown = 0.05;                 ///< The fraction that is tolerated.
  std::vector<std::string> allowed = {};  ///< The keys of the changes that are no regression.
  bool strict = false;                    ///< Whether an unexpected pass is one.
};

/// All the changes of one kind.
struct Changes {
  struct Example {
    std::string what;
    std::string note = {};
    std::string replay = {};
  };
  static constexpr size_t kMaxExamples = 20;

  std::string key;
  std::string heading;
  bool is_regression = false;
  int64_t count = 0;
  std::vector<Example> examples = {};
};

struct Comparison {
  std::vector<std::string> warnings;
  std::vector<Changes> changes;  ///< The kinds that occur, the regressions first.
  int64_t common_cases = 0;
  int64_t added_cases = 0;
  int64_t common_benchmarks = 0;

  [[nodiscard]] bool has_regression() const {
    return !changes.empty() && changes.front().is_regression;
  }
};

/// Cases are paired by kernel, line, sanitizer and any other device, and benchmarks by suite and
/// line.
Comparison compare(const Record& base, const Record& next, const KnownFailures& known,
                   const ComparePolicy& policy);

}  // namespace fp8check::harness
