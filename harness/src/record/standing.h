// The verdict on a whole record.
#pragma once

#include "base/errors.h"
#include "record/known_failures.h"

namespace fp8check::harness {

/// It points into its record.
struct Standing {
  ExitCode code = kExitWrong;
  std::string word;      ///< The first of the headline.
  std::string headline;  ///< Such as "wrong: 2 of 40 cases".
  std::array<int64_t, kVerdicts.size()> verdicts = {};
  std::vector<const Entry*> failures;  ///< Less the known ones.
  std::vector<const Entry*> known;
  std::vector<const Timed*> wrong_benchmarks;
  KnownFailures::Stale stale;
  std::vector<NotRun> not_run;  ///< The record's own, and the shards and cases that it lacks.

  [[nodiscard]] int64_t count(Verdict verdict) const {
    return verdicts.at(static_cast<size_t>(verdict));
  }
};

/// Whether the record should hold every shard of its run, or only those that it names.
enum class Scope : uint8_t { whole_run, own_shards };

Standing standing_of(const Record& record, const KnownFailures& known, Scope scope);

/// The shards that a part lacks, numbered as its finest ones are.
std::vector<Shard> missing_shards(const Part& part);

/// Such as "seed 7, shard 1/4" or "cases.txt".
std::string describe(const Part& part);

}  // namespace fp8check::harness
