#include "engine/configs.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/compile_ahead.h"

namespace fp8check::harness {
namespace {

constexpr size_t kCasesForAConfig = 2;

KeyPtr choice_among(int64_t configs) {
  // A kernel that is met later may have more of them.
  std::vector<std::string> numbers(kMaxConfigs);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = std::to_string(i);
  return choice_key(kConfig, numbers)
      .counting(configs)
      .drawn([configs](const Case&, Random& random) { return random.between(0, configs - 1); });
}

Shape sizes_in(const Case& c) {
  Shape sizes;
  for (const auto& [key, value] : c.settings()) {
    if (key->role == Key::Role::size) sizes.push_back(value.front());
  }
  return sizes;
}

/// Best are the cases that a plan gives to configurations; then quick ones with tiles and tails.
auto worth_for_a_config(const Case& c) {
  const Shape sizes = sizes_in(c);
  return std::tuple(
      c[kConfig] != 0, std::ranges::count_if(sizes, [](int64_t size) { return size > 256; }),
      std::ranges::count_if(sizes, [](int64_t size) { return size % 32 != 0; }), -work_of(c));
}

std::string remark_on(std::string_view what, const std::set<int64_t>& configs) {
  constexpr int64_t kListed = 12;
  if (configs.empty()) return "";
  const auto end = std::next(configs.begin(), std::min(std::ssize(configs), kListed));
  return fmt::format("; {}: {}{}", what, fmt::join(configs.begin(), end, ", "),
                     end == configs.end() ? "" : ", ...");
}

}  // namespace

KeyPtr config_key() { return number_key(kConfig, 0, kMaxConfigs - 1); }

Survey survey(const Subject& subject, Executor& executor) {
  Survey found{subject};
  const auto key = std::ranges::find(found.subject.keys, kConfig.name, &Key::name);
  if (key == found.subject.keys.end() || (*key)->kind != Key::Kind::number) return found;

  std::vector<Case> probes = subject.probes;
  if (probes.empty()) probes.push_back(subject.domain->nearest(subject.default_case()));
  for (Case c : probes) {
    c.kernel = subject.name;
    found.ran.push_back(executor.run({0, &subject, c}));
    if (found.ran.back().outcome.verdict != Verdict::refused) break;
  }
  const Outcome& last = found.ran.back().outcome;
  std::vector<Tuned> tuned = last.jit.tuned;
  found.subject.compiles = last.jit.compiles;
  if (last.jit.compiles && last.verdict != Verdict::wrong) {
    std::ranges::copy(compile_ahead(probes, subject, executor).tuned, back_inserter(tuned));
  }
  if (tuned.empty()) return found;
  *key = choice_among(std::min(std::ranges::max(tuned, {}, &Tuned::configs).configs, kMaxConfigs));
  for (Case& probe : found.subject.probes) probe = found.subject.adopt(probe);
  return found;
}

void ConfigCoverage::add(const Case& c, const Outcome& outcome) {
  for (const Tuned& tuned : outcome.jit.tuned) {
    Kernel& kernel = kernels_[tuned.name];
    kernel.configs = std::max(kernel.configs, tuned.configs);
    const int64_t config = c[kConfig] % tuned.configs;
    if (outcome.verdict == Verdict::refused) {
      if (!kernel.asked.contains(config)) kernel.only_refused.insert(config);
      continue;
    }
    kernel.only_refused.erase(config);
    kernel.asked.insert(config);
    kernel.used.insert(tuned.used);

    std::vector<Case>& best = kernel.telling_cases;
    const auto same = std::ranges::find(best, sizes_in(c), sizes_in);
    if (same == best.end()) best.push_back(c);
    std::ranges::stable_sort(best, std::greater(), worth_for_a_config);
    if (best.size() > kCasesForAConfig) best.pop_back();
  }
}

std::vector<Case> ConfigCoverage::missing_cases() const {
  std::vector<Case> cases;
  for (const auto& [name, kernel] : kernels_) {
    for (int64_t config = 0; config < std::min(kernel.configs, kMaxConfigs); ++config) {
      if (kernel.asked.contains(config)) continue;
      for (const Case& c : kernel.telling_cases) cases.emplace_back(c).set(kConfig, config);
    }
  }
  return cases;
}

int64_t ConfigCoverage::count_refusing() const {
  int64_t count = 0;
  for (const auto& [name, kernel] : kernels_) {
    // A kernel that takes no case at all is on a path that lies outside the domain.
    if (!kernel.asked.empty()) count += std::ssize(kernel.only_refused);
  }
  return count;
}

std::string ConfigCoverage::describe() const {
  std::string text;
  for (const auto& [name, kernel] : kernels_) {
    std::set<int64_t> ruled_out = kernel.asked;
    for (const int64_t config : kernel.used) ruled_out.erase(config);
    text +=
        fmt::format("  {} of {} configurations of {} ran{}{}\n", kernel.used.size(), kernel.configs,
                    name, remark_on("pruned, or too large for the device", ruled_out),
                    remark_on("only refused", kernel.only_refused));
  }
  return text;
}

}  // namespace fp8check::harness
