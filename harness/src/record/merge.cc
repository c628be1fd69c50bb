#include "record/merge.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <span>

#include "record/shortfalls.h"

namespace fp8check::harness {
namespace {

std::string_view without_dirty(std::string_view commit) {
  constexpr std::string_view kDirty = "-dirty";
  if (commit.ends_with(kDirty)) commit.remove_suffix(kDirty.size());
  return commit;
}

bool of_one_kind(const Machine& a, const Machine& b) {
  return !a.is_known() || !b.is_known() || a.kind() == b.kind();
}

/// Whether two parts give the same case for the same index.
bool same_cases(const Part& a, const Part& b) {
  const bool same_work = a.max_work == b.max_work || a.max_work == 0 || b.max_work == 0;
  const bool same_device =
      a.machine.value_or(Machine{}).kind() == b.machine.value_or(Machine{}).kind();
  return a.seed == b.seed && a.kernels == b.kernels && a.source == b.source && same_work &&
         same_device;
}

bool overlap(const Part& a, const Part& b) {
  return same_cases(a, b) && std::ranges::any_of(a.shards, [&](const Shard& one) {
           return std::ranges::any_of(b.shards, [&](const Shard& other) {
             return (one.number - other.number) % std::gcd(one.count, other.count) == 0;
           });
         });
}

/// Each one's suite and line.
auto benchmarks_of(const Record& record) {
  std::set<std::pair<std::string_view, std::string_view>> names;
  for (const Timed& benchmark : record.results) names.emplace(benchmark.suite, benchmark.line);
  return names;
}

bool belongs_to(const Record& run, const Record& record) {
  if (run.commit != record.commit || !of_one_kind(run.machine, record.machine)) return false;
  for (const Part& part : record.parts) {
    if (std::ranges::any_of(run.parts, [&](const Part& held) { return overlap(held, part); }))
      return false;
  }
  const auto benchmarks = benchmarks_of(record);
  return std::ranges::none_of(run.results, [&](const Timed& benchmark) {
    return benchmarks.contains({benchmark.suite, benchmark.line});
  });
}

/// Returns the place that `part` now has.
int add_part(std::vector<Part>& parts, const Part& part) {
  const auto held = std::ranges::find_if(
      parts, [&](const Part& other) { return same_cases(other, part) && !overlap(other, part); });
  if (held == parts.end()) {
    parts.push_back(part);
    return static_cast<int>(parts.size()) - 1;
  }
  held->planned = std::max(held->planned, part.planned);
  held->refused_configs = std::max(held->refused_configs, part.refused_configs);
  held->allows_refused &= part.allows_refused;
  held->shards.insert(held->shards.end(), part.shards.begin(), part.shards.end());
  std::ranges::sort(held->shards, {}, &Shard::number);
  if (missing_shards(*held).empty()) held->shards = {Shard{}};
  return static_cast<int>(held - parts.begin());
}

/// Leaves the cases out of order.
void absorb(Record& into, Record other) {
  if (!into.machine.is_known()) into.machine = other.machine;
  for (const auto fact : {&Record::version, &Record::commit, &Record::toolkit, &Record::cublaslt}) {
    if ((into.*fact).empty()) into.*fact = other.*fact;
  }
  if (into.machine.name.find(other.machine.name) == std::string::npos)
    into.machine.name += " and " + other.machine.name;
  into.interrupted |= other.interrupted;
  into.seconds += other.seconds;
  for (const NotRun& item : other.not_run) into.add_not_run(item);
  for (const KernelTotals& kernel : other.kernels) add_totals(into.kernels, kernel);
  std::vector<int> places(other.parts.size());
  std::ranges::transform(other.parts, places.begin(),
                         [&](const Part& part) { return add_part(into.parts, part); });
  for (Entry& entry : other.cases) {
    entry.part = places.at(entry.part);
    into.cases.push_back(std::move(entry));
  }
  std::ranges::move(other.results, back_inserter(into.results));
  std::ranges::move(other.failed_steps, back_inserter(into.failed_steps));
}

/// Before `run` joins a record whose device is `main`.
void name_other_device(Record& run, const Machine& main) {
  if (of_one_kind(run.machine, main)) return;
  for (Part& part : run.parts) {
    if (!part.machine) part.machine = run.machine;
  }
  for (Timed& benchmark : run.results) benchmark.suite += " on " + run.machine.kind();
}

void sort_cases(Record& record) {
  const auto place = [](const Entry& entry) { return std::pair(entry.part, entry.index); };
  if (!std::ranges::is_sorted(record.cases, {}, place)) std::ranges::sort(record.cases, {}, place);
}

}  // namespace

void add_totals(std::vector<KernelTotals>& kernels, const KernelTotals& kernel) {
  auto held = std::ranges::find(kernels, kernel.name, &KernelTotals::name);
  if (held == kernels.end()) held = kernels.insert(held, {kernel.name});
  held->seconds += kernel.seconds;
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (const ClassCount& count : held->coverage)
    places.emplace(std::pair(count.group, count.name), places.size());
  for (const ClassCount& count : kernel.coverage) {
    if (const auto place = places.find({count.group, count.name}); place != places.end()) {
      held->coverage[place->second].cases += count.cases;
    } else {
      held->coverage.push_back(count);
    }
  }
}

std::vector<Record> gather_runs(std::vector<Record> records) {
  std::ranges::stable_sort(records, {}, &Record::started);
  std::vector<Record> runs;
  for (Record& record : records) {
    const auto run = std::find_if(runs.rbegin(), runs.rend(),
                                  [&](const Record& held) { return belongs_to(held, record); });
    run == runs.rend() ? runs.push_back(std::move(record)) : absorb(*run, std::move(record));
  }
  for (Record& run : runs) sort_cases(run);
  return runs;
}

std::string latest_commit(const std::vector<Record>& records) {
  const Record* latest = nullptr;
  for (const Record& record : records) {
    if (!record.commit.empty() && (latest == nullptr || record.started >= latest->started))
      latest = &record;
  }
  return std::string(latest == nullptr ? "" : without_dirty(latest->commit));
}

bool is_history(const Record& run, std::string_view commit) {
  if (!run.commit.empty()) return without_dirty(run.commit) != commit;
  // A run that is killed as it starts is undated too.
  return !commit.empty() && run.started.empty() && !run.interrupted && run.failed_steps.empty();
}

Record join_runs(std::vector<Record> runs) {
  // Not the order in which they ran, which may differ between two records that are to be compared.
  std::ranges::stable_sort(runs, std::greater(), [](const Record& run) {
    return std::pair(run.machine.is_gpu, run.machine.architecture);
  });
  Record joined = std::move(runs.at(0));
  for (Record& run : std::span(runs).subspan(1)) {
    name_other_device(run, joined.machine);
    const auto again = benchmarks_of(run);
    std::erase_if(joined.results, [&](const Timed& benchmark) {
      return !benchmark.failed() && again.contains({benchmark.suite, benchmark.line});
    });
    absorb(joined, std::move(run));
  }
  sort_cases(joined);
  return joined;
}

}  // namespace fp8check::harness
