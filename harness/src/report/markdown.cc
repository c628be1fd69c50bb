#include "report/markdown.h"

#include <fmt/format.h>

#include "record/replay_line.h"
#include "report/escape.h"

namespace fp8check::harness {
namespace {

constexpr size_t kFailuresShown = 8;
constexpr size_t kDetailBytes = 3000;
/// Of each table and list. With the two above, it keeps the whole under GitHub's 65,536 characters.
constexpr size_t kSectionBytes = 3200;

/// A line for each item while there is room, and then a count of the rest.
template <class Items, class Line>
std::string section(std::string_view opening, const Items& items, Line line) {
  if (items.empty()) return {};
  std::string text = fmt::format("\n{}\n", opening);
  size_t shown = 0;
  for (; shown < items.size() && text.size() < kSectionBytes; ++shown)
    text += line(items[shown]) + "\n";
  return shown < items.size() ? fmt::format("{}\nAnd {} more.\n", text, items.size() - shown)
                              : text;
}

std::string failure(const Record& record, const Entry& entry) {
  std::string text = fmt::format("\n**{}**{} on {}{}\n\n{}", name_of(entry.judgement.verdict),
                                 entry.failure.empty() ? "" : " (" + as_code(entry.failure) + ")",
                                 as_code(entry.kernel + record.on_other_device(entry)),
                                 entry.shrunk_line.empty() ? "" : ", shrunk",
                                 as_block(replay_line(record, entry), "sh"));
  if (!entry.judgement.diagnosis.empty()) text += "\n" + as_code(entry.judgement.diagnosis) + "\n";
  return fmt::format("{}\n<details><summary>Details</summary>\n\n{}\n</details>\n", text,
                     as_block(entry.smallest_detail().substr(0, kDetailBytes)));
}

std::string failures(const Run& run) {
  std::string text;
  size_t shown = 0;
  for (const Entry* entry : telling_failures(run.standing, kFailuresShown)) {
    const std::string next = failure(run.record, *entry);
    if (text.size() + next.size() > kFailuresShown * kSectionBytes) continue;
    text += next;
    ++shown;
  }
  const size_t rest = run.standing.failures.size() - shown;
  if (rest > 0) text += fmt::format("\nAnd {} more.\n", rest);
  return text.empty() ? text : "\n### Failures\n" + text;
}

}  // namespace

std::string to_markdown(const Run& run) {
  const auto& [record, standing] = run;
  const auto item = [](const std::string& line) { return "- " + as_code(line); };
  // Only a shortfall holds users' text, so it is left to its section.
  std::string text =
      fmt::format("## {} fp8check: {}\n\n{}\n", standing.code == kExitExact ? "✅" : "❌",
                  standing.verdict == RunVerdict::incomplete ? "incomplete" : standing.headline,
                  as_code(origin_of(record)));
  if (!record.cublaslt.empty()) text += "\ncuBLASLt " + as_code(record.cublaslt) + "\n";
  text += section("Cases from:\n", record.parts, [&](const Part& p) { return item(describe(p)); });
  text += section("### Missing evidence\n", standing.shortfalls,
                  [&](const Shortfall& shortfall) { return item(shortfall.text); });
  text += failures(run);
  text += section("### Benchmarks with a wrong result\n", standing.wrong_benchmarks,
                  [&](const Timed* benchmark) { return item(benchmark->line); });
  text += section("### Warnings\n", warnings_in(record),
                  [&](const SeenWarning& seen) { return item(seen.text()); });
  text += section("### Known failures that now pass\n", standing.stale.passing, item);
  text += section("### Not run\n", record.not_run,
                  [&](const NotRun& gap) { return item(gap.what + ": " + gap.why); });
  text += section("| Cases | exact | wrong | bounded | refused |\n|---|--:|--:|--:|--:|",
                  rows_of(record), [](const Row& row) {
                    return fmt::format("| {} | {} |", as_cell(row.name),
                                       fmt::join(row.verdicts, " | "));
                  });
  text += section("| Speed over the peer's | geometric mean | least |\n|---|--:|--:|",
                  speeds_of(record), [](const SuiteSpeed& suite) {
                    return fmt::format("| {} | {:.2f} | {:.2f} |", as_cell(suite.name), suite.mean,
                                       suite.least);
                  });
  return text;
}

}  // namespace fp8check::harness
