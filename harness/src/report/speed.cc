#include "report/speed.h"

#include <cmath>

namespace fp8check::harness {
namespace {

/// For normal samples, a median's standard error is this times the IQR over the root of the count.
constexpr double kErrorPerSpread = 0.93;

}  // namespace

Pace SpeedChange::pace(double limit) const {
  if (slowdown - noise > limit) return Pace::slower;
  if (slowdown + noise > limit) return Pace::too_noisy;
  return slowdown + noise < -limit ? Pace::faster : Pace::same;
}

double noise_of(const Timed& benchmark) {
  return 2 * kErrorPerSpread * std::hypot(benchmark.ours.spread, benchmark.peer.spread) /
         std::sqrt(benchmark.rounds);
}

SpeedChange change_between(const Timed& base, const Timed& next) {
  return {base.ratio / next.ratio - 1, std::hypot(noise_of(base), noise_of(next))};
}

SpeedChange mean_of(std::span<const SpeedChange> changes) {
  double logs = 0;
  double noise = 0;
  for (const SpeedChange& change : changes) {
    logs += std::log1p(change.slowdown);
    noise = std::hypot(noise, change.noise);
  }
  const auto count = static_cast<double>(changes.size());
  return {std::expm1(logs / count), noise / count};
}

bool is_the_peers_doing(const Timed& base, const Timed& next, double limit) {
  const SpeedChange ours{next.ours.median_us / base.ours.median_us - 1,
                         change_between(base, next).noise};
  return base.peer.median_us > (1 + limit) * next.peer.median_us &&
         ours.pace(limit) != Pace::slower;
}

}  // namespace fp8check::harness
