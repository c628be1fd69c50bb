// The verdict on a whole record.
#pragma once

#include "base/errors.h"
#include "record/known_failures.h"
#include "record/shortfalls.h"

namespace fp8check::harness {

/// On a run, where a Verdict is on one case.
enum class RunVerdict : uint8_t {
  exact,
  wrong,
  incomplete,  ///< Nothing was wrong, but there is a Shortfall.
  bounded,
  refused,  ///< Every case was.
};

constexpr std::string_view name_of(RunVerdict verdict) {
  constexpr std::array<std::string_view, 5> kNames{"exact", "wrong", "incomplete", "bounded",
                                                   "refused"};
  return kNames.at(static_cast<size_t>(verdict));
}

/// It points into its record.
struct Standing {
  RunVerdict verdict = RunVerdict::incomplete;
  ExitCode code = kExitWrong;
  std::string headline;  ///< Such as "wrong: 2 of 40 cases". It may hold users' text.
  std::array<int64_t, kVerdicts.size()> verdicts = {};
  std::vector<const Entry*> failures;  ///< Less the known ones.
  std::vector<const Entry*> known;
  std::vector<const Timed*> wrong_benchmarks;
  KnownFailures::Stale stale;
  std::vector<Shortfall> shortfalls;  ///< A wrong run may have some too.

  [[nodiscard]] int64_t count(Verdict of_a_case) const {
    return verdicts.at(static_cast<size_t>(of_a_case));
  }
};

Standing standing_of(const Record& record, const KnownFailures& known, Scope scope);

}  // namespace fp8check::harness
