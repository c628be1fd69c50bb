// Real arithmetic in every format and direction. Up to F32, an operation is done in F64, rounded to
// odd, so that rounding that again gives what rounding once would.
#pragma once

#include <cfenv>
#include <cmath>

#include "ptx/text/types.h"

namespace fp8check::emulator::ptx {

enum class Rounding : uint8_t { nearest, toward_zero, down, up };

inline constexpr Word kF32Nan = 0x7FFFFFFF;

inline float as_f32(Word word) { return std::bit_cast<float>(static_cast<uint32_t>(word)); }
inline double as_f64(Word word) { return std::bit_cast<double>(word); }
/// A GPU's arithmetic gives one NaN.
inline Word word_of(float value) {
  return std::isnan(value) ? kF32Nan : std::bit_cast<uint32_t>(value);
}
inline Word word_of(double value) { return std::bit_cast<Word>(value); }

/// How an instruction reads and writes one lane.
struct RealForm {
  DataType type;
  Rounding rounding = Rounding::nearest;
  bool flushes = false;
  /// To 0..1, from below at 0, or to the finite values.
  enum class Clamp : uint8_t { none, unit, positive } clamp = Clamp::none;
  bool stays_finite = false;

  [[nodiscard]] bool is_plain_f32() const {
    return type.is_f32() && rounding == Rounding::nearest && !flushes && clamp == Clamp::none;
  }
  [[nodiscard]] double read(Word word) const;
  /// `value` is exact, or was rounded to odd.
  [[nodiscard]] Word write(double value) const;
};

/// Rounded to odd. The direction decides only the sign of a zero.
double odd_sum(double a, double b, Rounding rounding);
double odd_real(Word magnitude);
double round_to_whole(double value, Rounding rounding);

/// A NaN loses, and -0 is less than +0.
template <class Real>
Real extreme_of(Real a, Real b, bool wants_least) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(b) ? a : b;
  return (a == b ? std::signbit(a) : a < b) == wants_least ? a : b;
}

/// For F64, which has no wider format to lean on.
template <class Operation, class... Values>
double rounded(Rounding rounding, Operation operation, Values... values) {
  if (rounding == Rounding::nearest) return operation(values...);
  const auto after_the_switch = []<class T>(T value) {
    const volatile T held = value;
    return held;
  };
  std::fesetround(rounding == Rounding::toward_zero ? FE_TOWARDZERO
                  : rounding == Rounding::down      ? FE_DOWNWARD
                                                    : FE_UPWARD);
  const volatile double result = operation(after_the_switch(values)...);
  std::fesetround(FE_TONEAREST);
  return result;
}

/// Calls `function` with each lane of its operands, and packs what it gives.
template <class Function, class... Words>
Word by_lane(DataType type, Function function, Words... words) {
  const Word low = function(words...) & type.mask();
  return type.lanes == 1 ? low : low | (function(words >> type.bits...) & type.mask()) << type.bits;
}

}  // namespace fp8check::emulator::ptx
