#include "model/generate.h"

#include <algorithm>

#include "model/generate_placement.h"

namespace fp8check::harness {
namespace {

constexpr std::array<int64_t, 16> kPrimes{2,  3,  5,   7,   13,  17,  31,   37,
                                          61, 67, 127, 131, 257, 521, 1031, 4099};

int64_t draw_size(Random& random, const std::vector<int64_t>& edges) {
  const int64_t kind = random.between(0, 99);
  if (kind < 2) return 0;
  if (kind < 8) return 1;
  if (kind < 20) return random.pick(kPrimes);
  if (kind < 35) return 16 * random.between(1, 24);
  if (kind < 55) return random.between(1, int64_t{4} << random.between(0, 12));
  const int64_t edge = random.pick(edges);
  const int64_t multiple = random.pick({1, 1, 1, 2, 2, 3, 4, 5});
  return edge * multiple + random.pick({-1, 0, 0, 1});
}

/// Draws until the work fits, so that no size is cut to a value that means nothing to the kernel.
void draw_sizes(Case& c, const Edges& edges, const Random& stream, double max_work) {
  std::vector<std::pair<const Key*, Random>> sizes;
  for (const auto& [key, value] : c.settings()) {
    if (key->role == Key::Role::size) sizes.emplace_back(key.get(), stream.fork(key->name));
  }
  // The longest tails fit only beside small sizes, and would else be rare.
  const std::string& tail = c.operation().tail.key;
  const int64_t at_least = stream.fork("a long tail").percent(10) ? edges.at(tail).back() : 0;
  for (int attempt = 0; attempt < 1000; ++attempt) {
    for (auto& [key, random] : sizes) {
      c.set(key->name,
            key->draw ? key->draw(c, random) : Value{draw_size(random, edges.at(key->name))});
    }
    if (c.number(tail) >= at_least && work_of(c) <= max_work) return;
  }
  for (const auto& [key, random] : sizes) c.set_number(key->name, 1);
}

}  // namespace

int64_t round_up(int64_t value, int64_t step) { return reference::ceil_div(value, step) * step; }

Case generate(Case defaults, const GeneratorHints& hints, const Random& random, double max_work) {
  Case c = std::move(defaults);
  draw_sizes(c, hints.edges, random, max_work);
  for (const auto& [key, value] : c.settings()) {
    if (key->role == Key::Role::size || !key->draw) continue;
    Random own = random.fork(key->name);
    c.set(key->name, key->draw(c, own));
  }
  draw_placements(c, random, hints.fixed_keys);
  if (Random own = random.fork("steering"); hints.steer) hints.steer(c, own);
  return c;
}

void step_aside(Case& c, Random& random,
                std::initializer_list<std::pair<std::string_view, int64_t>> steps) {
  const auto [name, amount] = random.pick(steps);
  Case moved = c;
  moved.set_number(name, c.number(name) + amount);
  if (moved.number(name) >= c.find(name)->min && !objection_to(moved)) c = moved;
}

void drop_short_lds(Case& c) {
  for (const auto& [key, length] : line_lengths(c)) {
    if (c.number(key) < length) c.set_number(key, 0);
  }
}

void spread_lines(Case& c, Random& random) {
  std::vector<std::string> strides;
  for (const TensorSpec& tensor : c.operation().tensors(c)) {
    for (const KeyPtr& key : placement_keys(tensor)) {
      if (tensor.is_present && key->is_stride()) strides.push_back(key->name);
    }
  }
  if (strides.empty()) return;
  const std::string key = random.pick(strides);
  const int64_t skew = random.pick({0, 16, 1});
  Case spread = c;
  for (int bits = 32; bits >= 20; --bits) {
    spread.set_number(key, (int64_t{1} << bits) + skew);
    if (objection_to(spread)) continue;
    c = spread;
    return;
  }
}

}  // namespace fp8check::harness
