#include "model/mutate.h"

#include <algorithm>

#include "model/generate.h"

namespace fp8check::harness {
namespace {

int64_t mutated_value(const Key& key, const Case& c, Random& random) {
  if (!key.choices.empty()) return random.between(key.min, key.max);
  const int64_t old = std::min(c.number(key.name), int64_t{1} << 40);
  const int64_t step = random.pick({1, 4, 16, 64, 128});
  const int64_t power = int64_t{1} << random.between(0, random.pick({3, 8, 12, 33}));
  const int64_t like_another = std::min(random.pick(c.settings()).value.front(), power << 12);
  return std::clamp(random.pick({key.fallback.front(), old + step, old - step, 2 * old, old / 2,
                                 round_up(old, step), power, power + 1, power - 1, like_another}),
                    key.min, key.max);
}

}  // namespace

Case mutate(const Case& parent, Random& random) {
  Case c = parent;
  do {
    const Key& key = *random.pick(parent.settings()).key;
    c.set_number(key.name, mutated_value(key, c, random));
  } while (random.percent(70));
  return c;
}

}  // namespace fp8check::harness
