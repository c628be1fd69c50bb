#include "model/common_keys.h"

namespace fp8check::harness {
namespace {

ScaleValues draw_scale_values(const Case& c, Random& random) {
  // Any other scale moves ties and exact sums off their marks.
  if ((c[kValues] == Values::ties || c[kValues] == Values::exact) && random.percent(80)) {
    return random.pick({ScaleValues::pow2, ScaleValues::one});
  }
  return random.percent(67) ? ScaleValues::random
                            : random.pick({ScaleValues::pow2, ScaleValues::extreme});
}

}  // namespace

Keys common_keys(bool has_scales) {
  constexpr auto kHarness = Key::Role::harness;
  using enum Values;
  // Ones are for people to type, and revealing values for probes.
  Keys keys{choice_key(kValues, {"normal", "wide", "cancelling", "ties", "subnormal", "saturating",
                                 "special", "exact", "ones", "revealing", "edges", "zeros"})
                .in_role(kHarness)
                .counting(static_cast<size_t>(ones))
                .one_of({normal, normal, normal, normal, wide, cancelling, ties, subnormal,
                         saturating, special, exact})};
  if (has_scales) {
    keys.push_back(choice_key(kScales, {"random", "pow2", "extreme", "one"})
                       .in_role(kHarness)
                       .drawn(draw_scale_values));
  }
  keys.push_back(
      choice_key(kPoison, {"nan", "huge"}).in_role(kHarness).sometimes(50, Poison::huge));
  keys.push_back(choice_key(kGuardPage, {"none", "end", "start"})
                     .in_role(kHarness)
                     .one_of({GuardPage::none, GuardPage::none, GuardPage::end, GuardPage::end,
                              GuardPage::start}));
  keys.push_back(
      choice_key(kLaunchMode, {"plain", "repeat", "stream", "graph", "dependent"})
          .in_role(kHarness)
          .drawn([](const Case& /*c*/, Random& random) {
            using enum LaunchMode;
            return random.percent(20) ? random.pick({repeat, stream, graph, dependent}) : plain;
          }));
  keys.push_back(
      number_key(kSeed, 0, std::numeric_limits<int64_t>::max())
          .in_role(kHarness)
          .drawn([](const Case& /*c*/, Random& random) { return random.between(0, 999'999); }));
  return keys;
}

void make_exact(Case& c) {
  c.set(kValues, Values::exact);
  if (c.find(kScales.name) != nullptr) c.set(kScales, ScaleValues::pow2);
}

}  // namespace fp8check::harness
