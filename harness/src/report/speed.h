// Whether a kernel became slower. Times drift with the card's clock and heat, so what is judged is
// the ratio to the peer that ran beside it.
#pragma once

#include <span>

#include "record/record.h"

namespace fp8check::harness {

enum class Pace : uint8_t { same, slower, faster, too_noisy };

/// As fractions: a slowdown of 0.15 means that ours takes 15% longer, for the same peer's time.
struct SpeedChange {
  double slowdown = 0;
  double noise = 0;  ///< Two standard errors.

  /// Slower or faster only if past `limit` by more than the noise, and the same only if surely not
  /// slower.
  [[nodiscard]] Pace pace(double limit) const;
};

/// Two standard errors of a benchmark's ratio, as a fraction of it.
double noise_of(const Timed& benchmark);

SpeedChange change_between(const Timed& base, const Timed& next);
/// Of the geometric mean, in which the benchmarks' noise partly cancels.
SpeedChange mean_of(std::span<const SpeedChange> changes);

/// The ratio fell because the peer gained, as when it picks another algorithm, and not because
/// ours lost. Only times from the same model of GPU can show that.
bool is_the_peers_doing(const Timed& base, const Timed& next, double limit);

}  // namespace fp8check::harness
