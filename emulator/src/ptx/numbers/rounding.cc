#include "ptx/numbers/rounding.h"

namespace fp8check::emulator::ptx {
namespace {

using reference::Type;

/// Of two neighbours, `nearest` and the one on the side of `error`, the one whose last bit is set.
template <class Bits, class Real>
Real odd_neighbour(Real nearest, double error) {
  const auto bits = std::bit_cast<Bits>(nearest);
  if (error == 0 || std::isnan(error) || bits % 2 == 1) return nearest;
  return std::bit_cast<Real>(std::signbit(error) == std::signbit(nearest) ? bits + 1 : bits - 1);
}

uint32_t nearest_code(Type format, double value, reference::Overflow overflow) {
  const auto single = static_cast<float>(value);
  return encode(format,
                format == Type::f32 ? single : odd_neighbour<uint32_t>(single, value - single),
                overflow);
}

}  // namespace

double RealForm::read(Word word) const {
  if (type.is_f64()) return as_f64(word);
  const reference::Format& format = format_of(type.format);
  auto code = static_cast<uint32_t>(word & type.mask());
  if (flushes && (code & format.nan_code()) >> format.fraction_bits == 0) code &= format.sign_bit();
  return decode(type.format, code);
}

Word RealForm::write(double value) const {
  if (clamp == Clamp::unit) value = value > 0 ? std::min(value, 1.0) : 0;
  if (clamp == Clamp::positive && value <= 0) value = 0;
  if (type.is_f64()) return word_of(value);
  const reference::Format& format = format_of(type.format);
  if (std::isnan(value)) return format.nan_code();
  // A result is flushed if it would round to a subnormal even with all its bits of fraction.
  if (const uint32_t least_normal = 1U << format.fraction_bits;
      flushes && std::abs(value) < decode(type.format, least_normal)) {
    const bool survives =
        (RealForm{type, rounding}.write(2 * value) & format.nan_code()) >= 2 * least_normal;
    return (std::signbit(value) ? format.sign_bit() : 0) | (survives ? least_normal : 0);
  }

  uint32_t code = nearest_code(
      type.format, value, stays_finite ? reference::Overflow::saturate : reference::Overflow::ieee);
  if (rounding != Rounding::nearest) {
    const double excess = std::abs(double{decode(type.format, code)}) - std::abs(value);
    const bool grows = rounding == (std::signbit(value) ? Rounding::down : Rounding::up);
    code += grows && excess < 0 ? 1 : !grows && excess > 0 ? -1 : 0;
  }
  return code;
}

double odd_sum(double a, double b, Rounding rounding) {
  const double sum = a + b;
  if (sum == 0 && rounding == Rounding::down) return -(-a - b);
  const double from_b = sum - a;
  return odd_neighbour<Word>(sum, (a - (sum - from_b)) + (b - from_b));
}

double odd_real(Word magnitude) {
  const Word low = magnitude & kU32.mask();
  return odd_sum(static_cast<double>(magnitude - low), static_cast<double>(low), Rounding::nearest);
}

double round_to_whole(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::nearest: return std::nearbyint(value);
    case Rounding::toward_zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    case Rounding::up: break;
  }
  return std::ceil(value);
}

}  // namespace fp8check::emulator::ptx
