#include "report/tally.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/production.h"

namespace fp8check::harness {
namespace {

constexpr size_t kLineWidth = 100;
constexpr size_t kGroupWidth = 18;
constexpr int kListedRefusals = 6;
/// With more, what they never reached would push the verdicts off a screen.
constexpr int kListedKernels = 4;

std::vector<std::string> never_hit(const Tally::Kernel& kernel) {
  std::vector<std::string> never;
  for (const Tally::Count& count : kernel.coverage) {
    if (count.cases == 0) never.push_back(count.group + " " + count.name);
  }
  return never;
}

std::string unreached_by(const Tally::Kernel& kernel) {
  const std::vector<std::string> never = never_hit(kernel);
  return never.empty() ? "" : fmt::format("  NEVER HIT       {}\n", fmt::join(never, "; "));
}

/// A line for each group, wrapped, and a last line with all that was never hit.
std::string describe(const Tally::Kernel& kernel) {
  std::string text = fmt::format("{}: cases in each class and path", kernel.subject->name);
  std::string group;
  for (const Tally::Count& count : kernel.coverage) {
    const std::string entry = fmt::format("  {}:{}", count.name, count.cases);
    const size_t column = text.size() - text.rfind('\n');
    if (count.group != group || column + entry.size() > kLineWidth) {
      text += fmt::format("\n  {:<{}}", count.group != group ? count.group : "", kGroupWidth - 4);
    }
    group = count.group;
    text += entry;
  }
  return text + "\n" + unreached_by(kernel) + "\n";
}

/// The commonest reasons, and a count of the rest.
std::string describe_refusals(const Tally::Kernel& kernel) {
  std::multimap<int64_t, std::string, std::greater<>> by_count;
  for (const auto& [words, refusal] : kernel.refusals)
    by_count.emplace(refusal.second, refusal.first);
  std::string text;
  int listed = 0;
  int64_t others = 0;
  for (const auto& [cases, reason] : by_count) {
    if (++listed > kListedRefusals) {
      others += cases;
    } else {
      text += fmt::format("  {} refused: {}", cases, reason);
    }
  }
  return others == 0 ? text : text + fmt::format("  {} refused for other reasons\n", others);
}

}  // namespace

Tally::Tally(const std::vector<const Subject*>& subjects, const DeviceInfo& device) {
  for (const Subject* subject : subjects) {
    Kernel& kernel = kernels_.emplace_back(Kernel{subject});
    kernel.classes = classes_for(*subject);
    std::ranges::move(production_classes(*subject, device), back_inserter(kernel.classes));
    for (const CaseClass& each : kernel.classes) kernel.coverage.push_back({each.group, each.name});
    for (const Path& path : subject->paths) kernel.coverage.push_back({path.group, path.name});
  }
}

void Tally::add(const Subject& subject, const Case& c, const Outcome& outcome, double seconds) {
  Kernel& kernel = *std::ranges::find(kernels_, &subject, &Kernel::subject);
  kernel.seconds += seconds;
  kernel.configs.add(c, outcome);
  ++kernel.verdicts.at(static_cast<size_t>(outcome.verdict));
  if (outcome.verdict == Verdict::refused) {
    // Reasons that differ only in their numbers are one reason.
    std::string words = outcome.detail;
    std::erase_if(words, [](char letter) { return letter >= '0' && letter <= '9'; });
    ++kernel.refusals.try_emplace(words, outcome.detail, 0).first->second.second;
    return;
  }
  if (c[kValues] == Values::revealing && c.operation().describe_probe) {
    kernel.probes.push_back({c.operation().describe_probe(c),
                             outcome.verdict == Verdict::exact ? outcome.arithmetic : ""});
  }
  if (outcome.verdict == Verdict::exact && !outcome.arithmetic.empty())
    ++kernel.arithmetics[outcome.arithmetic];
  for (size_t i = 0; i < kernel.classes.size(); ++i)
    kernel.coverage[i].cases += kernel.classes[i].holds(c) ? 1 : 0;
  for (size_t i = 0; i < subject.paths.size(); ++i) {
    kernel.coverage[kernel.classes.size() + i].cases +=
        std::ranges::count(outcome.paths, subject.paths[i]);
  }
}

int64_t Tally::count(Verdict verdict) const {
  int64_t total = 0;
  for (const Kernel& kernel : kernels_) total += kernel.verdicts.at(static_cast<size_t>(verdict));
  return total;
}

int64_t Tally::cases() const {
  int64_t total = 0;
  for (const Verdict verdict : kVerdicts) total += count(verdict);
  return total;
}

std::string Tally::describe_coverage() const {
  std::string text;
  for (const Kernel& kernel : kernels_) text += describe(kernel);
  return text;
}

std::string Tally::describe_unreached() const {
  std::string text;
  for (const Kernel& kernel : kernels_) text += unreached_by(kernel);
  return text;
}

std::string Tally::summarize_unreached() const {
  constexpr std::string_view kMore = "; ...";
  std::string text;
  int lacking = 0;
  for (const Kernel& kernel : kernels_) {
    const std::vector<std::string> never = never_hit(kernel);
    if (never.empty() || ++lacking > kListedKernels) continue;
    std::string line = fmt::format("  {}, {} of {}: {}", kernel.subject->name, never.size(),
                                   kernel.coverage.size(), never.front());
    size_t named = 1;
    while (named < never.size() &&
           line.size() + never[named].size() + 2 * kMore.size() < kLineWidth)
      line += "; " + never[named++];
    text += fmt::format("{}{}\n", line, named < never.size() ? kMore : "");
  }
  if (lacking > kListedKernels)
    text += fmt::format("  and some in {} more\n", lacking - kListedKernels);
  return text.empty() ? "Every class and path was reached.\n\n"
                      : "Classes and paths NEVER HIT (--classes lists them all):\n" + text + "\n";
}

std::string Tally::describe_verdicts() const {
  std::string text =
      fmt::format("{:<24}{:>9}{:>9}{:>9}{:>9}\n", "kernel", "exact", "wrong", "bounded", "refused");
  for (const Kernel& kernel : kernels_) {
    text += fmt::format("{:<24}{:>9}\n", kernel.subject->name, fmt::join(kernel.verdicts, ""));
    text += describe_refusals(kernel) + kernel.configs.describe();
    for (const Probe& probe : kernel.probes) {
      text += fmt::format("  probe of {}: {}\n", probe.description,
                          probe.arithmetic.empty() ? "no known arithmetic fits" : probe.arithmetic);
    }
    // Most cases fit several arithmetics, so where there are probes, they say it better.
    if (!kernel.subject->is_peer || !kernel.probes.empty()) continue;
    for (const auto& [name, cases] : kernel.arithmetics)
      text += fmt::format("  {} exact under {}\n", cases, name);
  }
  return text;
}

}  // namespace fp8check::harness
