#include "record/shortfalls.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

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
  return (part.seed ? fmt::format("seed {}", *part.seed) : part.source) +
         (part.machine ? " on " + part.machine->kind() : "");
}

struct PartCounts {
  struct InsideDomain {
    int64_t cases = 0;
    int64_t refused = 0;
    bool is_foreign = false;
  };

  int64_t cases = 0;
  int64_t checked = 0;
  std::map<std::string_view, InsideDomain> kernels;
};

std::vector<PartCounts> count_parts(const Record& record) {
  std::vector<PartCounts> parts(record.parts.size());
  for (const Entry& entry : record.cases) {
    const bool refused = entry.judgement.verdict == Verdict::refused;
    PartCounts& part = parts.at(entry.part);
    ++part.cases;
    part.checked += refused ? 0 : 1;
    if (entry.outside_domain) continue;
    PartCounts::InsideDomain& kernel = part.kernels[entry.kernel];
    ++kernel.cases;
    kernel.refused += refused ? 1 : 0;
    kernel.is_foreign |= !entry.plugin.empty() || !entry.replay.empty();
  }
  return parts;
}

void add_gaps(std::vector<Shortfall>& found, const Part& part, int64_t present, Scope scope) {
  const auto absent = scope == Scope::whole_run ? missing_shards(part) : std::vector<Shard>();
  if (!absent.empty())
    found.push_back(
        {Shortfall::Kind::shards, "without " + listed(absent) + " of " + title_of(part)});
  int64_t lacking = -present;
  for (const Shard& shard : part.shards)
    lacking += (part.planned.value_or(0) + shard.count - shard.number) / shard.count;
  if (lacking > 0) {
    found.push_back(
        {Shortfall::Kind::cases, "without " + counted(lacking, "case") + " of " + title_of(part)});
  }
}

void add_refusals(std::vector<Shortfall>& found, const Part& part, const PartCounts& counts) {
  if (part.allows_refused) return;
  for (const auto& [name, kernel] : counts.kernels) {
    // Our own kernels declare no domain. Their generated cases suit them, but a given one may ask
    // for what they rightly lack, such as a certain tile.
    if (!part.seed && !kernel.is_foreign) continue;
    if (100 * kernel.refused <= kMaxRefusedPercent * kernel.cases) continue;
    found.push_back({Shortfall::Kind::refusals,
                     fmt::format("{}{} refused {} of {} inside its domain", name,
                                 part.machine ? " on " + part.machine->kind() : "", kernel.refused,
                                 counted(kernel.cases, "case")),
                     kernel.refused});
  }
  if (part.refused_configs > 0) {
    found.push_back({Shortfall::Kind::refusals,
                     counted(part.refused_configs, "configuration") + " refused every case"});
  }
}

}  // namespace

std::vector<Shortfall> shortfalls_of(const Record& record, Scope scope) {
  using Kind = Shortfall::Kind;
  std::vector<Shortfall> found;
  const std::vector<PartCounts> counts = count_parts(record);
  const int64_t timed = std::ranges::count_if(record.results, &Timed::ratio);
  int64_t checked = 0;
  for (const PartCounts& part : counts) checked += part.checked;

  // Each part is judged alone, so that merging it with a sound one cannot make it pass.
  for (size_t i = 0; i < record.parts.size(); ++i) {
    const Part& part = record.parts[i];
    add_gaps(found, part, counts[i].cases, scope);
    add_refusals(found, part, counts[i]);
    if (counts[i].checked == 0 && checked > 0)
      found.push_back({Kind::nothing_checked, "nothing was checked of " + title_of(part)});
  }
  const bool is_explained =
      record.interrupted || (record.parts.empty() && !record.failed_steps.empty());
  if (checked == 0 && (timed == 0 || !record.parts.empty()) && !is_explained) {
    found.push_back({Kind::nothing_checked, "nothing was checked"});
  } else if (timed == 0 && !record.results.empty()) {
    found.push_back({Kind::nothing_checked, "no benchmark was timed"});
  }
  if (record.interrupted) {
    found.push_back({Kind::interrupted,
                     "interrupted after " + (record.parts.empty() ? counted(timed, "benchmark")
                                                                  : counted(checked, "case"))});
  }
  for (const FailedStep& step : record.failed_steps) {
    found.push_back({Kind::step, fmt::format("the step {} {}", step.name,
                                             step.finished ? "failed" : "did not finish")});
  }
  std::ranges::stable_sort(found, {}, &Shortfall::kind);
  return found;
}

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

}  // namespace fp8check::harness
