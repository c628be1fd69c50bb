#include "ptx/numbers/special_functions.h"

#include <bit>
#include <cmath>
#include <limits>

#include "fp8check/reference/approximate.h"
#include "ptx/numbers/quadratics.h"

namespace fp8check::emulator::ptx {
namespace {

constexpr int kFractionBits = 23;
constexpr uint32_t kFraction = (1U << kFractionBits) - 1;
constexpr int kOffsetBits = 17;
constexpr float kLeastNormal = std::numeric_limits<float>::min();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();

/// In units of 2^-40. `place` is a segment's number and then an offset in it.
template <size_t kSegments>
int64_t evaluate(const Quadratics<kSegments>& table, uint32_t place) {
  const uint32_t segment = place >> kOffsetBits;
  const uint32_t offset = place % (1U << kOffsetBits);
  const auto& [of_value, of_slope, of_curvature, bias] = table.weights;
  return of_value * table.values[segment] + of_slope * table.slopes[segment] * offset +
         of_curvature * table.curvatures[segment] * reference::internal::truncated_square(offset) +
         bias;
}

float truncated(int64_t units) {
  const auto exact = std::bit_cast<uint64_t>(static_cast<double>(units) * 0x1p-40);
  return static_cast<float>(std::bit_cast<double>(exact >> 29 << 29));
}

float two_to(int exponent) { return std::bit_cast<float>((exponent + 127) << kFractionBits); }
int exponent_of(float positive) { return (std::bit_cast<int>(positive) >> kFractionBits) - 127; }
uint32_t fraction_of(float x) { return std::bit_cast<uint32_t>(x) & kFraction; }
/// Its place in [1, 4), after division by a power of four.
uint32_t place_for_root(float x) { return (exponent_of(x) & 1) << kFractionBits | fraction_of(x); }

/// `quarters` are added to the angle's magnitude.
float sine(float turns, uint32_t quarters, bool is_negated) {
  if (!std::isfinite(turns)) return kNotANumber;
  const double of_a_turn = std::fmod(std::abs(turns), 1);
  const uint32_t angle =
      static_cast<uint32_t>(of_a_turn * (4 << kFractionBits)) + (quarters << kFractionBits);
  const bool falls = (angle >> kFractionBits & 1) != 0;
  const float magnitude = truncated(evaluate(kSin, (falls ? ~angle : angle) & kFraction));
  return ((angle >> kFractionBits & 2) != 0) != is_negated ? -magnitude : magnitude;
}

}  // namespace

float unit_ex2(float x) {
  if (std::isnan(x)) return x;
  if (std::abs(x) >= 128) return x > 0 ? kInfinity : 0;
  auto fixed = static_cast<int32_t>(x * (1 << kFractionBits));
  // A negative fraction is complemented, and not negated.
  if (fixed < 0 && (fixed & kFraction) != 0) --fixed;
  const int whole = fixed >> kFractionBits;
  return whole < -126 ? 0 : truncated(evaluate(kEx2, fixed & kFraction)) * two_to(whole);
}

float unit_lg2(float x) {
  if (std::abs(x) < kLeastNormal) return -kInfinity;
  if (!(x > 0) || x == kInfinity) return x > 0 ? x : kNotANumber;
  if (x == 1) return 0;
  const int64_t units = evaluate(kLg2, fraction_of(x)) + exponent_of(x) * (int64_t{1} << 40);
  return truncated(units / 16 * 16);
}

float unit_rsqrt(float x) {
  if (std::abs(x) < kLeastNormal) return std::copysign(kInfinity, x);
  if (!(x > 0) || x == kInfinity) return x > 0 ? 0 : kNotANumber;
  const uint32_t place = place_for_root(x);
  return (place == 0 ? 1 : truncated(evaluate(kRsqrt, place))) * two_to(-(exponent_of(x) >> 1));
}

float unit_sqrt(float x) {
  if (std::abs(x) < kLeastNormal) return std::copysign(0.0F, x);
  if (!(x > 0) || x == kInfinity) return x > 0 ? x : kNotANumber;
  return truncated(evaluate(kSqrt, place_for_root(x))) * two_to(exponent_of(x) >> 1);
}

float unit_tanh(float x) {
  const float magnitude = std::abs(x);
  if (!(magnitude >= 0x1p-8F)) return x;
  if (magnitude >= 8) return std::copysign(1.0F, x);
  const int binade = exponent_of(magnitude) + 8;
  uint32_t place = fraction_of(x) >> (kFractionBits - kOffsetBits - kTanhSegmentBits[binade]);
  for (int below = 0; below < binade; ++below)
    place += 1U << (kOffsetBits + kTanhSegmentBits[below]);
  return std::copysign(truncated(evaluate(kTanh, place)), x);
}

float unit_sin(float turns) { return sine(turns, 0, std::signbit(turns)); }
float unit_cos(float turns) { return sine(turns, 1, false); }

}  // namespace fp8check::emulator::ptx
