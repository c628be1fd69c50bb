// The two halves of a quantizer under a Convention: the scale of one group of elements, and the
// cast of one scaled element. docs/conventions.md gives the formulas.
#pragma once

#include <cmath>

#include "fp8check/reference/convention.h"

namespace fp8check::reference {

/// All that a scale depends on, beside its amax.
struct ScaleSetting {
  Type input;
  Type fp8;
  int margin = 0;
};

struct GroupScale {
  float reported = 1;  ///< The scale or the multiplier, as the convention has it.
  float factor = 1;
  bool divides = false;  ///< Whether `factor` is a divisor.
  float prescale = 1;    ///< See ApproximateDivisor.

  static GroupScale given(const Convention& convention, float reported);
  static GroupScale from_amax(const Convention& convention, float amax, ScaleSetting setting);

  /// Scales a float, or an Eigen array, in place.
  template <class Values>
  void apply_to(Values&& values) const {
    if (prescale != 1) values *= prescale;
    if (divides) {
      values /= factor;
    } else {
      values *= factor;
    }
  }
  [[nodiscard]] float scaled(float x) const {
    apply_to(x);
    return x;
  }
};

/// From a scaled element to its code, to nearest even.
class FP8Cast {
 public:
  FP8Cast(const Convention& convention, Type fp8);

  uint8_t operator()(float scaled) const {
    if (std::isnan(scaled)) return of_nan_;
    return static_cast<uint8_t>(encode(fp8_, scaled, std::isinf(scaled) ? of_inf_ : of_finite_));
  }

 private:
  Type fp8_;
  Overflow of_finite_;
  Overflow of_inf_;
  uint8_t of_nan_;
};

}  // namespace fp8check::reference
