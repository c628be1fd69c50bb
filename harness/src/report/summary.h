// The figures that every view of a record shows.
#pragma once

#include "record/standing.h"

namespace fp8check::harness {

/// The commit, cut short, and the device.
std::string origin_of(const Record& record);
std::string short_commit(const Record& record);

/// The cases of one kernel, or of one sanitizer.
struct Row {
  std::string name;
  std::array<int64_t, kVerdicts.size()> verdicts = {};
  int64_t suppressed = 0;
};

/// A row for each kernel, and then one for each sanitizer, whose cases the kernels' leave out.
std::vector<Row> rows_of(const Record& record);
/// The same, for a terminal.
std::string verdict_table(const Record& record);

/// One habit of one kernel.
struct SeenWarning {
  const Entry* first;  ///< The first case that showed it.
  const Warning* warning;
  int64_t cases = 0;

  /// The kernel, the habit, and an input with its effect.
  [[nodiscard]] std::string text() const;
};

/// In the order that they were first seen.
std::vector<SeenWarning> warnings_in(const Record& record);

struct SuiteSpeed {
  std::string name;
  std::vector<const Timed*> benchmarks = {};  ///< Those that were timed.
  double mean = 0;                            ///< Geometric.
  double least = 0;
};

std::vector<SuiteSpeed> speeds_of(const Record& record);

/// Up to `most` failures. The kernels take turns, and of each the shrunk ones come first.
std::vector<const Entry*> telling_failures(const Standing& standing, size_t most);

/// A record with the verdict on it.
struct Run {
  const Record& record;
  Standing standing;
};

}  // namespace fp8check::harness
