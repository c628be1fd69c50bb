// `fp8check report`.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "base/text.h"
#include "cli/commands.h"
#include "record/json.h"
#include "record/merge.h"
#include "record/replay_line.h"
#include "report/escape.h"
#include "report/html.h"
#include "report/junit.h"
#include "report/markdown.h"

namespace fp8check::harness {
namespace {

constexpr size_t kFailuresShown = 10;

std::string verdict_line(const Run& run) {
  return one_line(run.standing.headline + ", at " + origin_of(run.record));
}

void print(const Run& run) {
  const auto& [record, standing] = run;
  for (const Part& part : record.parts) std::cout << "cases   " << one_line(describe(part)) << "\n";
  if (!record.cublaslt.empty())
    std::cout << "peer    cuBLASLt " << one_line(record.cublaslt) << "\n";
  for (const NotRun& gap : record.not_run)
    std::cout << "not run " << one_line(gap.what + ": " + gap.why) << "\n";
  if (!record.cases.empty()) std::cout << "\n" << verdict_table(record);
  if (!record.results.empty())
    std::cout << fmt::format("\n{:<24}{:>9}{:>9}\n", "", "ratio", "least");
  for (const SuiteSpeed& suite : speeds_of(record))
    std::cout << fmt::format("{:<24}{:>9.3f}{:>9.3f}\n", one_line(suite.name), suite.mean,
                             suite.least);
  std::cout << "\n";
  for (const Entry* entry : telling_failures(standing, kFailuresShown)) {
    const std::string note = entry->outcome() + record.on_other_device(*entry);
    const bool says_more = note != name_of(entry->judgement.verdict);
    std::cout << replay_line(record, *entry) << (says_more ? "  # " + one_line(note) : "") << "\n";
  }
  const size_t in_headline = standing.verdict == RunVerdict::wrong ? 0 : 1;
  for (size_t i = in_headline; i < standing.shortfalls.size(); ++i)
    std::cout << "incomplete: " << one_line(standing.shortfalls[i].text) << "\n";
  for (const std::string& line : standing.stale.passing)
    std::cout << "unexpected pass of a known failure: " << one_line(line) << "\n";
  std::cout << verdict_line(run) << std::endl;
}

/// Says what becomes of each run, and joins those of `commit`. Nothing if there is only one.
std::optional<Record> join_latest(const std::vector<Run>& runs, std::string_view commit) {
  const bool several = std::ranges::count_if(runs, [&](const Run& run) {
                         return !is_history(run.record, commit);
                       }) > 1;
  std::vector<Record> latest;
  for (const Run& run : runs) {
    if (is_history(run.record, commit)) {
      std::cout << "earlier " << verdict_line(run) << "; shown as a trend, and not merged\n";
    } else if (several) {
      std::cout << "joined  " << verdict_line(run) << "\n";
      latest.push_back(run.record);
    }
  }
  return several ? std::optional(join_runs(std::move(latest))) : std::nullopt;
}

}  // namespace

int report_command(const ReportOptions& options) {
  const std::vector<std::filesystem::path> paths(options.records.begin(), options.records.end());
  std::vector<std::filesystem::path> inputs = paths;
  inputs.emplace_back(options.known_failures);
  check_outputs({options.json, options.junit, options.markdown, options.html}, inputs);
  const KnownFailures known(options.known_failures);

  std::vector<Record> records(paths.size());
  std::ranges::transform(paths, records.begin(), read_record);
  const std::string commit = latest_commit(records);
  records = gather_runs(std::move(records));
  std::vector<Run> runs;
  runs.reserve(records.size());
  for (const Record& record : records)
    runs.push_back({record, standing_of(record, known, Scope::whole_run)});

  const std::optional<Record> joined = join_latest(runs, commit);
  const Run latest = joined ? Run{*joined, standing_of(*joined, known, Scope::whole_run)}
                            : *std::ranges::find_if(runs, [&](const Run& run) {
                                return !is_history(run.record, commit);
                              });
  print(latest);
  if (!options.json.empty()) write_file(options.json, to_json(latest.record));
  if (!options.junit.empty()) write_file(options.junit, to_junit(latest.record, latest.standing));
  if (!options.markdown.empty()) write_file(options.markdown, to_markdown(latest));
  if (!options.html.empty()) write_file(options.html, to_html(latest, runs));
  return options.check ? latest.standing.code : kExitExact;
}

}  // namespace fp8check::harness
