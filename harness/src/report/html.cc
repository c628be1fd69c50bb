#include "report/html.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/text.h"
#include "record/replay_line.h"
#include "report/charts.h"
#include "report/coverage_matrix.h"
#include "report/escape.h"
#include "report/speed.h"

namespace fp8check::harness {
namespace {

/// Limits that keep the page of a million failures small enough to open.
constexpr size_t kFailuresOpen = 6;
constexpr size_t kFailuresDrawn = 100;
constexpr size_t kListed = 500;

/// `inside` is HTML. Text goes through as_xml, or through `text_in` below.
std::string tag(std::string_view name, std::string_view inside, std::string_view style = "") {
  if (style.empty()) return fmt::format("<{0}>{1}</{0}>", name, inside);
  return fmt::format(R"(<{0} class="{2}">{1}</{0}>)", name, inside, style);
}

std::string text_in(std::string_view name, std::string_view inside, std::string_view style = "") {
  return tag(name, as_xml(inside), style);
}

std::string table(std::string_view rows) {
  return tag("div", tag("table", rows, "list"), "scroll");
}

std::string folded(std::string_view summary, std::string_view inside, bool open = false) {
  return fmt::format("<details{}><summary>{}</summary>{}</details>\n", open ? " open" : "", summary,
                     inside);
}

/// Nothing if there are no items.
template <class Items, class Line>
std::string listing(std::string_view summary, const Items& items, bool open, Line line) {
  if (items.empty()) return {};
  std::string html;
  for (size_t i = 0; i < std::min(items.size(), kListed); ++i)
    html += tag("li", text_in("code", line(items[i])));
  if (items.size() > kListed) html += tag("li", fmt::format("and {} more", items.size() - kListed));
  return folded(fmt::format("{}: {}", summary, items.size()), tag("ul", html), open);
}

const char* tone_of(const Standing& standing) {
  return standing.code == kExitExact             ? "pass"
         : standing.verdict == RunVerdict::wrong ? "fail"
                                                 : "doubt";
}

std::string facts(const Record& record) {
  std::string html;
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) html += tag("div", tag("dt", name) + text_in("dd", value));
  };
  const Machine& machine = record.machine;
  add("Commit", short_commit(record));
  if (machine.is_known())
    add("Device", fmt::format("{}, sm_{}", machine.name, machine.architecture));
  add("Driver", machine.driver_version.empty() ? machine.driver : machine.driver_version);
  add("Toolkit", record.toolkit);
  add("cuBLASLt", record.cublaslt);
  add("Started", record.started);
  add("Took", record.seconds > 0 ? fmt::format("{:.1f} s", record.seconds) : "");
  std::vector<std::string> parts(record.parts.size());
  std::ranges::transform(record.parts, parts.begin(), [](const Part& p) { return describe(p); });
  add("Cases from", fmt::format("{}", fmt::join(parts, "; ")));
  return tag("dl", html);
}

std::string figure(const ErrorMap& map) {
  std::string caption = fmt::format("{}, {} × {}.", map.tensor, map.rows, map.cols);
  if (map.tile_rows > 0) caption += fmt::format(" Tiles of {} × {}.", map.tile_rows, map.tile_cols);
  if (map.cell_rows > 1 || map.cell_cols > 1)
    caption += fmt::format(" A cell is {} × {}; the redder, the more is wrong.", map.cell_rows,
                           map.cell_cols);
  return tag("figure", heat_map(map) + text_in("figcaption", caption));
}

/// A map that is drawn need not be spelled out as well.
std::string without_map(const Judgement& judgement) {
  std::string kept;
  bool in_map = false;
  for (std::string_view rest = judgement.detail; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    in_map = line.starts_with("  map of ") || (in_map && line.starts_with("  "));
    if (!in_map || judgement.maps.empty()) kept += line;
    rest.remove_prefix(line.size());
  }
  return kept;
}

std::string failure_card(const Record& record, const Entry& entry, bool open) {
  const Judgement& judgement = entry.judgement;
  const auto command = [&](const std::string& line) {
    return text_in("pre", replay_line(record.machine_for(entry), line, entry), "command");
  };
  std::string maps;
  for (const ErrorMap& map : judgement.maps) maps += figure(map);
  // An entry's own command runs only its smallest case.
  const bool has_command = entry.replay.empty() || entry.shrunk_line.empty();
  std::string body = has_command ? command(entry.line) : text_in("pre", entry.line, "detail");
  if (!judgement.diagnosis.empty()) body += text_in("p", judgement.diagnosis, "diagnosis");
  body += tag("div", maps + text_in("pre", without_map(judgement), "detail"), "evidence");
  if (!entry.paths.empty())
    body += text_in("p", fmt::format("{}", fmt::join(entry.paths, " · ")), "note");
  if (!entry.shrunk_line.empty()) {
    body += tag("h3", "Shrunk") + command(entry.shrunk_line) +
            folded("What it gives", text_in("pre", entry.shrunk_detail, "detail"));
  }
  std::string gist = judgement.detail.substr(0, judgement.detail.find('\n'));
  if (gist.ends_with(':')) gist.pop_back();
  const std::string summary =
      text_in("span", entry.outcome(),
              judgement.verdict == Verdict::wrong ? "badge fail" : "badge doubt") +
      text_in("b", entry.kernel + record.on_other_device(entry)) + text_in("span", gist, "note");
  return tag("article", folded(summary, body, open));
}

std::string failure_cards(const Run& run) {
  const auto& [record, standing] = run;
  const auto replay = [&](const Entry* entry) { return replay_line(run.record, *entry); };
  std::vector<const Entry*> rest = telling_failures(standing, standing.failures.size());
  const size_t drawn = std::min(rest.size(), kFailuresDrawn);
  std::string html;
  for (size_t i = 0; i < drawn; ++i) html += failure_card(record, *rest[i], i < kFailuresOpen);
  rest.erase(rest.begin(), rest.begin() + static_cast<ptrdiff_t>(drawn));
  return listing("Missing evidence", standing.shortfalls, true, std::mem_fn(&Shortfall::text)) +
         html + listing("Further failures", rest, false, replay) +
         listing("Benchmarks with a wrong result", standing.wrong_benchmarks, true,
                 [](const Timed* benchmark) { return benchmark->line; }) +
         listing("Known failures that now pass", standing.stale.passing, true, std::identity()) +
         listing("Known failures", standing.known, false, replay);
}

std::string verdicts(const Run& run) {
  std::string rows;
  for (const Row& row : rows_of(run.record)) {
    std::string cells = text_in("td", row.name);
    for (const Verdict verdict : kVerdicts) {
      const int64_t count = row.verdicts.at(static_cast<size_t>(verdict));
      cells += tag("td", std::to_string(count),
                   count == 0                  ? "number note"
                   : verdict == Verdict::wrong ? "number alarm"
                                               : "number");
    }
    const auto kernel = std::ranges::find(run.record.kernels, row.name, &KernelTotals::name);
    const bool timed = kernel != run.record.kernels.end() && kernel->seconds > 0;
    cells += tag("td", timed ? fmt::format("{:.1f} s", kernel->seconds) : "", "number note");
    cells +=
        tag("td", row.suppressed > 0 ? counted(row.suppressed, "suppressed finding") : "", "note");
    rows += tag("tr", cells);
  }
  std::string head = tag("th", "Kernel");
  for (const Verdict verdict : kVerdicts) head += tag("th", name_of(verdict), "number");
  head += tag("th", "time", "number") + tag("th", "");
  return (rows.empty() ? "" : table(tag("tr", head) + rows)) +
         listing("Not run", run.record.not_run, true,
                 [](const NotRun& gap) { return gap.what + ": " + gap.why; });
}

std::string coverage(const Record& record) {
  size_t classes = 0;
  size_t never = 0;
  for (const KernelTotals& kernel : record.kernels) {
    classes += kernel.coverage.size();
    never += std::ranges::count(kernel.coverage, 0, &ClassCount::cases);
  }
  if (classes == 0) return {};
  return tag("p",
             fmt::format("Cases in each class and on each path; {} of {} were reached. 128i+1 is "
                         "one more than a multiple of 128. A blank does not apply to that kernel.",
                         classes - never, classes),
             "note") +
         coverage_matrix(record);
}

std::string speed(const Record& record) {
  std::string rows;
  for (const SuiteSpeed& suite : speeds_of(record)) {
    rows +=
        tag("tr",
            tag("th", as_xml(suite.name) +
                          text_in("span", " against " + suite.benchmarks[0]->peer.name, "note")) +
                tag("th", "ours, µs", "number note") + tag("th", "peer, µs", "number note") +
                tag("th", fmt::format("{:.2f}", suite.mean), "number") +
                tag("th", "geometric mean", "note"),
            "suite");
    for (const Timed* benchmark :
         std::span(suite.benchmarks).first(std::min(suite.benchmarks.size(), kListed))) {
      rows += tag("tr", tag("td", text_in("code", benchmark->line)) +
                            tag("td", fmt::format("{:.1f}", benchmark->ours.median_us), "number") +
                            tag("td", fmt::format("{:.1f}", benchmark->peer.median_us), "number") +
                            tag("td", fmt::format("{:.2f}", benchmark->ratio), "number") +
                            tag("td", ratio_bar(benchmark->ratio, noise_of(*benchmark))));
    }
  }
  if (rows.empty()) return {};
  return tag("p",
             "The peer's time over ours, so above 1 we are faster. Bars reach from 2/3 to "
             "3/2, and a whisker is two standard errors.",
             "note") +
         table(rows);
}

std::string trends(std::span<const Run> runs) {
  if (runs.size() < 2) return {};
  std::vector<TrendPoint> failing;
  std::map<std::string, std::vector<TrendPoint>> suites;
  std::string rows;
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto& [record, standing] = runs[i];
    const std::string origin = origin_of(record);
    const size_t failures = standing.failures.size();
    if (!record.parts.empty())
      failing.push_back(
          {i, static_cast<double>(failures), fmt::format("{} at {}", failures, origin)});
    for (const SuiteSpeed& suite : speeds_of(record))
      suites[suite.name].push_back(
          {i, suite.mean, fmt::format("{:.3f} at {}", suite.mean, origin)});
    rows.insert(0, tag("tr", text_in("td", record.started) +
                                 tag("td", text_in("code", short_commit(record))) +
                                 text_in("td", record.machine.name) +
                                 tag("td", text_in("span", standing.headline,
                                                   std::string("badge ") + tone_of(standing)))));
  }
  std::string charts;
  const auto add = [&](const std::string& name, const std::vector<TrendPoint>& points,
                       int baseline) {
    if (points.empty()) return;
    const std::string latest = fmt::format("{:.{}f}", points.back().value, 2 * baseline);
    charts += tag("figure", tag("figcaption", as_xml(name) + tag("b", latest)) +
                                trend_line(points, runs.size(), baseline));
  };
  add("failures", failing, 0);
  for (const auto& [name, points] : suites) add(name, points, 1);
  return tag("div", charts, "charts") + table(rows);
}

}  // namespace

std::string to_html(const Run& run, std::span<const Run> history) {
  std::string links;
  std::string sections;
  const auto add = [&](std::string_view name, const std::string& html) {
    if (html.empty()) return;
    links += fmt::format(R"(<a href="#{0}">{0}</a>)", name);
    sections += fmt::format("<section id=\"{0}\"><h2>{0}</h2>\n{1}</section>\n", name, html);
  };
  add("Failures", failure_cards(run));
  add("Warnings",
      listing("Habits that pass, and can hurt", warnings_in(run.record), true,
              [](const SeenWarning& seen) { return seen.text() + ", in " + seen.first->line; }));
  add("Verdicts", verdicts(run));
  add("Speed", speed(run.record));
  add("Trends", trends(history));
  add("Coverage", coverage(run.record));
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>fp8check: {0}</title>
<style>{1}</style>
</head>
<body>
<header class="{2}"><p>fp8check</p><h1>{0}</h1>{3}</header>
<nav>{4}</nav>
{5}</body>
</html>
)",
                     as_xml(run.standing.headline), kPageStyle, tone_of(run.standing),
                     facts(run.record), links, sections);
}

}  // namespace fp8check::harness
