#include "report/markdown.h"

#include <fmt/format.h>

#include "record/replay_line.h"
#include "report/escape.h"

namespace fp8check::harness {
namespace {

constexpr size_t kFailuresShown = 8;
constexpr size_t kDetailBytes = 3000;
/// Of each table and list. With the two above, it keeps the whole under GitHub's 65,536 characters.
constexpr size_t kSectionBytes = 3500;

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
  const bool shrunk = !entry.shrunk_line.empty();
  const std::string& detail = shrunk ? entry.shrunk_detail : entry.judgement.detail;
  std::string text = fmt::format(
      "\n**{}** on {}{}\n\n{}", name_of(entry.judgement.verdict), as_code(entry.kernel),
      shrunk ? ", shrunk" : "",
      as_block(replay_line(record.machine, shrunk ? entry.shrunk_line : entry.line, entry), "sh"));
  if (!entry.judgement.diagnosis.empty()) text += "\n" + as_code(entry.judgement.diagnosis) + "\n";
  return fmt::format("{}\n<details><summary>Details</summary>\n\n{}\n</details>\n", text,
                     as_block(detail.substr(0, kDetailBytes)));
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
  // Only a gap's name, which may be a file's, is not our own wording.
  std::string text =
      fmt::format("## {} fp8check: {}\n\n{}\n", standing.code == kExitExact ? "✅" : "❌",
                  standing.word == "incomplete" ? standing.word : standing.headline,
                  as_code(origin_of(record)));
  text += section("Cases from:\n", record.parts, [&](const Part& p) { return item(describe(p)); });
  text += failures(run);
  text += section("### Benchmarks with a wrong result\n", standing.wrong_benchmarks,
                  [&](const Timed* benchmark) { return item(benchmark->line); });
  text += section("### Known failures that now pass\n", standing.stale.passing, item);
  text += section("### Not run\n", standing.not_run,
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
