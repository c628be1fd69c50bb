#include "record/standing.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace fp8check::harness {
namespace {

/// Such as ", beside 3 refused and 1 known failure".
std::string aside(int64_t refused, size_t known) {
  std::string text = refused > 0 ? fmt::format("{} refused", refused) : "";
  if (known > 0) text += (text.empty() ? "" : " and ") + counted(known, "known failure");
  return text.empty() ? text : ", beside " + text;
}

void pronounce(Standing& standing, const Record& record) {
  const auto failing = [&](Verdict verdict) {
    return std::ranges::count(standing.failures, verdict,
                              [](const Entry* entry) { return entry->judgement.verdict; });
  };
  const int64_t refused = standing.count(Verdict::refused);
  const int64_t checked = std::ssize(record.cases) - refused;
  const int64_t accepted = std::ranges::count_if(record.cases, &Entry::accepted);
  const auto say = [&](RunVerdict verdict, ExitCode code, const std::string& text,
                       int64_t refusals_in_text = 0) {
    standing.verdict = verdict;
    standing.code = code;
    standing.headline = fmt::format("{}: {}{}", name_of(verdict), text,
                                    aside(refused - refusals_in_text, standing.known.size()));
  };
  if (const int64_t wrong = failing(Verdict::wrong); wrong > 0) {
    say(RunVerdict::wrong, kExitWrong, fmt::format("{} of {} cases", wrong, checked));
  } else if (!standing.wrong_benchmarks.empty()) {
    say(RunVerdict::wrong, kExitWrong,
        fmt::format("{} of {} benchmarks", standing.wrong_benchmarks.size(),
                    record.results.size()));
  } else if (!standing.shortfalls.empty()) {
    const Shortfall& first = standing.shortfalls.front();
    if (first.kind == Shortfall::Kind::nothing_checked && checked == 0 && refused > 0) {
      say(RunVerdict::refused, kExitWrong, counted(refused, "case") + ", so nothing was checked",
          refused);
    } else {
      say(RunVerdict::incomplete, kExitWrong, first.text, first.refused);
    }
  } else if (const int64_t bounded = failing(Verdict::bounded); bounded + accepted > 0) {
    say(RunVerdict::bounded, bounded > 0 ? kExitBounded : kExitExact,
        fmt::format("{} of {} cases fit no known arithmetic{}", bounded + accepted, checked,
                    bounded > 0 ? "" : " and are accepted"));
  } else {
    say(RunVerdict::exact, kExitExact, counted(standing.count(Verdict::exact), "case"));
    if (record.parts.empty())
      standing.headline =
          "timed: " + counted(std::ranges::count_if(record.results, &Timed::ratio), "benchmark");
  }
}

}  // namespace

Standing standing_of(const Record& record, const KnownFailures& known, Scope scope) {
  Standing standing;
  for (const Entry& entry : record.cases) {
    ++standing.verdicts.at(static_cast<size_t>(entry.judgement.verdict));
    if (entry.failed())
      (known.covers(entry) ? standing.known : standing.failures).push_back(&entry);
  }
  for (const Timed& benchmark : record.results) {
    if (benchmark.failed()) standing.wrong_benchmarks.push_back(&benchmark);
  }
  standing.stale = known.stale_in(record);
  standing.shortfalls = shortfalls_of(record, scope);
  pronounce(standing, record);
  return standing;
}

}  // namespace fp8check::harness
