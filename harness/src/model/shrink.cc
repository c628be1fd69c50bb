#include "model/shrink.h"

#include <set>

#include "model/key.h"

namespace fp8check::harness {
namespace {

/// The values to try for a key, from its simplest toward the one that it has.
std::vector<int64_t> simpler_values(const Key& key, const Case& c) {
  const int64_t value = key.get(c);
  const int64_t simplest = key.is_size ? 0 : key.get(Case::defaults(c.operation));
  if (value == simplest) return {};
  if (!key.choices.empty() || key.name == "seed") return {simplest};
  std::vector<int64_t> values;
  // Halving the distance skips the small sizes, and the ones that keep a tail's length.
  if (key.is_size) {
    for (const int64_t size : {int64_t{1}, value % 16, int64_t{16}, value % 128, int64_t{128},
                               value - 128, value - 16}) {
      if (size > 0 && size < value) values.push_back(size);
    }
  }
  for (int64_t step = value - simplest; step != 0; step /= 2) values.push_back(value - step);
  return values;
}

/// Appends the sound cases that are simpler than `c` in one key.
void add_simpler_cases(const Key& key, const Case& c, std::vector<Case>& cases) {
  for (const int64_t value : simpler_values(key, c)) {
    Case simpler = c;
    key.set(simpler, value);
    if (!objection_to(simpler)) cases.push_back(simpler);
  }
}

}  // namespace

std::vector<Case> simpler_cases(const Case& c) {
  std::vector<Case> cases;
  for (const Key& key : keys_of(c.operation)) add_simpler_cases(key, c, cases);
  return cases;
}

Case shrink(const Case& failing, const std::function<bool(const Case&)>& fails) {
  // Each key is taken as far as it goes before the next, since a try may cost a new CUDA context.
  Case best = failing;
  std::set<std::string> tried;
  const auto improve = [&](const Key& key) {
    std::vector<Case> candidates;
    add_simpler_cases(key, best, candidates);
    for (const Case& simpler : candidates) {
      if (!tried.insert(to_text(simpler)).second || !fails(simpler)) continue;
      best = simpler;
      return true;
    }
    return false;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (const Key& key : keys_of(best.operation)) {
      while (improve(key)) changed = true;
    }
  }
  return best;
}

}  // namespace fp8check::harness
