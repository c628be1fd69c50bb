#include "report/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "report/escape.h"

namespace fp8check::harness {
namespace {

/// Items by name, in the order that the names first come.
template <class Item>
class Named {
 public:
  Item& operator[](const std::string& name) {
    const auto [place, is_new] = places_.try_emplace(name, items.size());
    if (is_new) items.push_back({name});
    return items[place->second];
  }

  std::vector<Item> items;

 private:
  std::map<std::string, size_t> places_;
};

}  // namespace

std::string short_commit(const Record& record) {
  constexpr size_t kHashLength = 40;
  const std::string& commit = record.commit;
  const size_t digits = std::min(commit.find_first_not_of("0123456789abcdef"), commit.size());
  return digits >= kHashLength ? commit.substr(0, 10) + commit.substr(digits) : commit;
}

std::string origin_of(const Record& record) {
  return (record.commit.empty() ? "an unknown commit" : short_commit(record)) + " on " +
         (record.machine.is_known() ? record.machine.name : "an unknown device");
}

std::vector<Row> rows_of(const Record& record) {
  Named<Row> kernels;
  Named<Row> sanitizers;
  for (const KernelTotals& kernel : record.kernels) kernels[kernel.name];
  for (const Entry& entry : record.cases) {
    const std::string device = record.on_other_device(entry);
    Row& row = entry.sanitizer.empty() ? kernels[entry.kernel + device]
                                       : sanitizers["under " + entry.sanitizer + device];
    ++row.verdicts.at(static_cast<size_t>(entry.judgement.verdict));
    row.suppressed += entry.suppressed;
  }
  std::erase_if(kernels.items, [](const Row& row) { return std::ranges::max(row.verdicts) == 0; });
  std::ranges::move(sanitizers.items, back_inserter(kernels.items));
  return std::move(kernels.items);
}

std::string verdict_table(const Record& record) {
  constexpr size_t kWidest = 60;
  const std::vector<Row> rows = rows_of(record);
  size_t width = 24;
  for (const Row& row : rows) width = std::clamp(row.name.size(), width, kWidest);
  std::string text(width, ' ');
  for (const Verdict verdict : kVerdicts) text += fmt::format("{:>9}", name_of(verdict));
  for (const Row& row : rows) {
    text += fmt::format("\n{:<{}}{:>9}", one_line(row.name), width, fmt::join(row.verdicts, ""));
    if (row.suppressed > 0) text += "  " + counted(row.suppressed, "suppressed finding");
  }
  return text + "\n";
}

std::string SeenWarning::text() const {
  return one_line(fmt::format("{}, in {}: {}. For example, {}", first->kernel,
                              counted(cases, "case"), warning->habit, warning->example));
}

std::vector<SeenWarning> warnings_in(const Record& record) {
  std::vector<SeenWarning> seen;
  std::map<std::pair<std::string_view, std::string_view>, size_t> places;
  for (const Entry& entry : record.cases) {
    for (const Warning& warning : entry.judgement.warnings) {
      const auto [place, is_new] = places.try_emplace({entry.kernel, warning.habit}, seen.size());
      if (is_new) seen.push_back({&entry, &warning});
      ++seen[place->second].cases;
    }
  }
  return seen;
}

std::vector<SuiteSpeed> speeds_of(const Record& record) {
  Named<SuiteSpeed> suites;
  for (const Timed& benchmark : record.results) {
    if (benchmark.ratio > 0) suites[benchmark.suite].benchmarks.push_back(&benchmark);
  }
  for (SuiteSpeed& suite : suites.items) {
    double logs = 0;
    for (const Timed* benchmark : suite.benchmarks) logs += std::log(benchmark->ratio);
    suite.mean = std::exp(logs / static_cast<double>(suite.benchmarks.size()));
    suite.least = std::ranges::min(suite.benchmarks, {}, &Timed::ratio)->ratio;
  }
  return std::move(suites.items);
}

std::vector<const Entry*> telling_failures(const Standing& standing, size_t most) {
  std::vector<const Entry*> failures = standing.failures;
  std::stable_partition(failures.begin(), failures.end(),
                        [](const Entry* e) { return !e->shrunk_line.empty(); });
  std::map<std::tuple<int, std::string_view, std::string_view>, int64_t> turns;
  std::vector<std::pair<int64_t, const Entry*>> by_turn(failures.size());
  std::ranges::transform(failures, by_turn.begin(), [&](const Entry* entry) {
    return std::pair(turns[{entry->part, entry->kernel, entry->sanitizer}]++, entry);
  });
  std::ranges::sort(by_turn);
  failures.resize(std::min(most, failures.size()));
  for (size_t i = 0; i < failures.size(); ++i) failures[i] = by_turn[i].second;
  return failures;
}

}  // namespace fp8check::harness
