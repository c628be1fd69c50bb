#include "model/shrink.h"

#include <set>

#include "model/common_keys.h"
#include "model/production.h"

namespace fp8check::harness {
namespace {

/// The numbers to try in place of `number`, from the simplest toward it.
std::vector<int64_t> simpler_numbers(const Key& key, int64_t number) {
  const bool is_size = key.role == Key::Role::size;
  const int64_t simplest = is_size || key.kind == Key::Kind::list ? key.min : key.fallback.front();
  if (number == simplest) return {};
  // A kernel on the wrong stream fails in both ways, and the plainer one names the cause.
  if (key.name == kLaunchMode.name && number == static_cast<int64_t>(LaunchMode::dependent))
    return {simplest, static_cast<int64_t>(LaunchMode::stream)};
  if (key.kind == Key::Kind::choice || key.role == Key::Role::harness) return {simplest};
  std::vector<int64_t> numbers;
  // Halving the distance skips the small sizes, and the ones that keep a tail's length.
  if (is_size) {
    for (const int64_t size : {int64_t{1}, number % 16, int64_t{16}, number % 128, int64_t{128},
                               number - 128, number - 16}) {
      if (size > simplest && size < number) numbers.push_back(size);
    }
  }
  for (int64_t step = number - simplest; step != 0; step /= 2) numbers.push_back(number - step);
  return numbers;
}

/// Shorter lists come before smaller numbers.
std::vector<Value> simpler_values(const Key& key, const Value& value) {
  std::vector<Value> values;
  for (int64_t i = 0; i < std::ssize(value) && value.size() > 1; ++i) {
    Value& shorter = values.emplace_back(value);
    shorter.erase(shorter.begin() + i);
  }
  for (size_t i = 0; i < value.size(); ++i) {
    for (const int64_t number : simpler_numbers(key, value[i]))
      values.emplace_back(value)[i] = number;
  }
  return values;
}

/// Appends the sound cases that are simpler than `c` in one key.
void add_simpler_cases(const Key& key, const Case& c, std::vector<Case>& cases) {
  if (key.name == kRepeats.name && work_of(c) > kMaxWorkWithoutRepeats) return;
  for (const Value& value : simpler_values(key, c.value(key.name))) {
    Case simpler = c;
    simpler.set(key.name, value);
    if (!objection_to(simpler)) cases.push_back(simpler);
  }
}

}  // namespace

std::vector<Case> simpler_cases(const Case& c) {
  std::vector<Case> cases;
  for (const auto& [key, value] : c.settings()) add_simpler_cases(*key, c, cases);
  return cases;
}

Case shrink(const Case& failing, const std::function<bool(const Case&)>& fails,
            const std::function<void(const std::vector<Case>&)>& announce) {
  // Each key is taken as far as it goes before the next, since a try may cost a new CUDA context.
  Case best = failing;
  std::set<std::string> tried;
  const auto improve = [&](const Key& key) {
    std::vector<Case> candidates;
    add_simpler_cases(key, best, candidates);
    std::erase_if(candidates, [&](const Case& c) { return tried.contains(to_text(c)); });
    if (announce) announce(candidates);
    for (const Case& simpler : candidates) {
      if (!tried.insert(to_text(simpler)).second || !fails(simpler)) continue;
      best = simpler;
      return true;
    }
    return false;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto& [key, value] : failing.settings()) {
      while (improve(*key)) changed = true;
    }
  }
  return best;
}

}  // namespace fp8check::harness
