#include "record/standing.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace fp8check::harness {
namespace {

std::string listed(const std::vector<Shard>& shards) {
  constexpr size_t kShown = 8;
  std::string text = shards.size() == 1 ? "shard" : "shards";
  for (size_t i = 0; i < std::min(shards.size(), kShown); ++i)
    text += (i == 0 ? " " : ", ") + to_text(shards[i]);
  return shards.size() > kShown ? fmt::format("{} and {} more", text, shards.size() - kShown)
                                : text;
}

std::string title_of(const Part& part) {
  return part.seed ? fmt::format("seed {}", *part.seed) : part.source;
}

/// The shards and the planned cases that are not in the record.
std::vector<NotRun> gaps_in(const Record& record, Scope scope) {
  std::vector<int64_t> present(record.parts.size());
  for (const Entry& entry : record.cases) ++present.at(entry.part);
  std::vector<NotRun> gaps;
  for (size_t i = 0; i < record.parts.size(); ++i) {
    const Part& part = record.parts[i];
    const auto absent = scope == Scope::whole_run ? missing_shards(part) : std::vector<Shard>();
    if (!absent.empty())
      gaps.push_back({listed(absent) + " of " + title_of(part), "no record was given"});
    int64_t lacking = -present[i];
    for (const Shard& shard : part.shards)
      lacking += (part.planned.value_or(0) + shard.count - shard.number) / shard.count;
    if (lacking > 0) {
      gaps.push_back({counted(lacking, "case") + " of " + title_of(part),
                      record.interrupted ? "the run was interrupted" : "the record lacks them"});
    }
  }
  return gaps;
}

void pronounce(Standing& standing, const Record& record, const std::vector<NotRun>& gaps) {
  const auto failing = [&](Verdict verdict) {
    return std::ranges::count(standing.failures, verdict,
                              [](const Entry* entry) { return entry->judgement.verdict; });
  };
  const int64_t checked = std::ssize(record.cases) - standing.count(Verdict::refused);
  const int64_t timed = std::ranges::count_if(record.results, &Timed::ratio);
  const int64_t accepted = std::ranges::count_if(record.cases, &Entry::accepted);
  const auto say = [&](ExitCode code, const char* word, const std::string& rest) {
    standing.code = code;
    standing.word = word;
    standing.headline = word + rest;
  };
  if (const int64_t wrong = failing(Verdict::wrong); wrong > 0) {
    say(kExitWrong, "wrong", fmt::format(": {} of {} cases", wrong, checked));
  } else if (!standing.wrong_benchmarks.empty()) {
    say(kExitWrong, "wrong",
        fmt::format(": {} of {} benchmarks", standing.wrong_benchmarks.size(),
                    record.results.size()));
  } else if (record.interrupted) {
    say(kExitWrong, "interrupted",
        " after " +
            (record.parts.empty() ? counted(timed, "benchmark") : counted(checked, "case")));
  } else if (!gaps.empty()) {
    say(kExitWrong, "incomplete", ": without " + gaps.front().what);
  } else if (checked == 0 && (timed == 0 || !record.parts.empty())) {
    say(kExitWrong, "failed", ": nothing was checked");
  } else if (const int64_t bounded = failing(Verdict::bounded); bounded + accepted > 0) {
    say(bounded > 0 ? kExitBounded : kExitExact, "bounded",
        fmt::format(": {} of {} cases fit no known arithmetic", bounded + accepted, checked));
  } else if (record.parts.empty()) {
    say(kExitExact, "timed", ": " + counted(timed, "benchmark"));
  } else {
    say(kExitExact, "exact", ": " + counted(standing.count(Verdict::exact), "case"));
  }
  if (!standing.known.empty())
    standing.headline += ", beside " + counted(standing.known.size(), "known failure");
}

}  // namespace

std::vector<Shard> missing_shards(const Part& part) {
  const int64_t count = std::ranges::max(part.shards, {}, &Shard::count).count;
  std::vector<bool> held(count);
  for (const Shard& shard : part.shards) {
    for (int64_t i = shard.number - 1; i < count && count % shard.count == 0; i += shard.count)
      held[i] = true;
  }
  std::vector<Shard> missing;
  for (int64_t i = 0; i < count; ++i) {
    if (!held[i]) missing.push_back({i + 1, count});
  }
  return missing;
}

std::string describe(const Part& part) {
  const bool whole = part.shards == std::vector{Shard{}};
  return title_of(part) + (whole ? "" : ", " + listed(part.shards));
}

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
  standing.not_run = gaps_in(record, scope);
  pronounce(standing, record, standing.not_run);
  standing.not_run.insert(standing.not_run.end(), record.not_run.begin(), record.not_run.end());
  return standing;
}

}  // namespace fp8check::harness
