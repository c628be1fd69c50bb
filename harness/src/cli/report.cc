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

void print(const Run& run) {
  const auto& [record, standing] = run;
  for (const Part& part : record.parts) std::cout << "cases   " << one_line(describe(part)) << "\n";
  for (const NotRun& gap : standing.not_run)
    std::cout << "not run " << one_line(gap.what + ": " + gap.why) << "\n";
  if (!record.cases.empty()) std::cout << "\n" << verdict_table(record);
  if (!record.results.empty())
    std::cout << fmt::format("\n{:<24}{:>9}{:>9}\n", "", "ratio", "least");
  for (const SuiteSpeed& suite : speeds_of(record))
    std::cout << fmt::format("{:<24}{:>9.3f}{:>9.3f}\n", one_line(suite.name), suite.mean,
                             suite.least);
  std::cout << "\n";
  for (const Entry* entry : telling_failures(standing, kFailuresShown)) {
    const std::string& line = entry->shrunk_line.empty() ? entry->line : entry->shrunk_line;
    std::cout << replay_line(record.machine, line, *entry) << "\n";
  }
  for (const std::string& line : standing.stale.passing)
    std::cout << "unexpected pass of a known failure: " << one_line(line) << "\n";
  std::cout << one_line(standing.headline + ", at " + origin_of(record)) << std::endl;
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
  records = gather_runs(std::move(records));
  std::vector<Run> runs;
  runs.reserve(records.size());
  for (const Record& record : records)
    runs.push_back({record, standing_of(record, known, Scope::whole_run)});

  const Run& latest = runs.back();
  for (const Run& run : std::span(runs).first(runs.size() - 1)) {
    std::cout << "earlier " << one_line(run.standing.headline + ", at " + origin_of(run.record))
              << "; shown as a trend, and not merged\n";
  }
  print(latest);
  if (!options.json.empty()) write_file(options.json, to_json(latest.record));
  if (!options.junit.empty()) write_file(options.junit, to_junit(latest.record, latest.standing));
  if (!options.markdown.empty()) write_file(options.markdown, to_markdown(latest));
  if (!options.html.empty()) write_file(options.html, to_html(runs));
  return options.check ? latest.standing.code : kExitExact;
}

}  // namespace fp8check::harness
