// The number formats, and conversions between each of them and F32.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>

namespace fp8check::reference {

enum class Type : uint8_t { e4m3, e5m2, bf16, f16, f32 };

/// What becomes of a magnitude past a format's largest finite value.
enum class Overflow : uint8_t {
  saturate,  ///< The largest finite value, for Inf too: `cvt.rn.satfinite`.
  ieee,      ///< Inf, or NaN in E4M3, which has no Inf.
};

struct Format {
  std::string_view name;
  int bytes;
  int fraction_bits;
  int min_exponent;   ///< Of the least normal value.
  uint32_t max_code;  ///< The bits of the largest finite value.

  [[nodiscard]] constexpr uint32_t sign_bit() const { return 1U << (8 * bytes - 1); }
  [[nodiscard]] constexpr uint32_t nan_code() const { return sign_bit() - 1; }
};

inline constexpr std::array<Format, 5> kFormats{{
    {"e4m3", 1, 3, -6, 0x7E},
    {"e5m2", 1, 2, -14, 0x7B},
    {"bf16", 2, 7, -126, 0x7F7F},
    {"f16", 2, 10, -14, 0x7BFF},
    {"f32", 4, 23, -126, 0x7F7FFFFF},
}};

constexpr const Format& format_of(Type type) { return kFormats[static_cast<size_t>(type)]; }
constexpr std::string_view name_of(Type type) { return format_of(type).name; }
constexpr int bytes_of(Type type) { return format_of(type).bytes; }
constexpr bool is_fp8(Type type) { return bytes_of(type) == 1; }

/// The value that `bits` stand for. Exact: F32 holds every value of every format.
constexpr float decode(Type type, uint32_t bits) {
  if (type == Type::f32) return std::bit_cast<float>(bits);
  if (type == Type::bf16) return std::bit_cast<float>(bits << 16);
  const Format& format = format_of(type);
  const uint32_t code = bits & (format.sign_bit() - 1);
  float magnitude = std::numeric_limits<float>::quiet_NaN();
  if (code <= format.max_code) {
    const int field = static_cast<int>(code >> format.fraction_bits);
    const uint32_t one = 1U << format.fraction_bits;
    const uint32_t significand = (code & (one - 1)) | (field != 0 ? one : 0);
    const int exponent = format.min_exponent + std::max(field - 1, 0) - format.fraction_bits;
    magnitude = static_cast<float>(significand) * std::bit_cast<float>((exponent + 127) << 23);
  } else if (code == format.max_code + 1 && type != Type::e4m3) {
    magnitude = std::numeric_limits<float>::infinity();
  }
  // Without a branch, which signs would mispredict half the time.
  const uint32_t sign = (bits & format.sign_bit()) << (32 - 8 * format.bytes);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude) | sign);
}

/// Rounds to nearest even, once. Subnormals and the sign of zero are kept.
constexpr uint32_t encode(Type type, float value, Overflow overflow) {
  const Format& format = format_of(type);
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7FFFFFFF;
  if (magnitude > 0x7F800000) return format.nan_code();
  if (type == Type::f32 && overflow == Overflow::ieee) return bits;

  const int field = static_cast<int>(magnitude >> 23);
  const int exponent = std::max(field, 1) - 127;
  const uint64_t significand = (magnitude & 0x7FFFFF) | (field != 0 ? 0x800000 : 0);
  const int stored_exponent = std::max(exponent, format.min_exponent);
  const int dropped = std::min(23 - format.fraction_bits + stored_exponent - exponent, 25);
  const uint64_t odd = (significand >> dropped) & 1;
  const uint64_t rounded = (2 * significand + (uint64_t{1} << dropped) - 1 + odd) >> (dropped + 1);

  // The leading one of `rounded`, or its carry, adds to the exponent field.
  const uint32_t code = ((stored_exponent - format.min_exponent) << format.fraction_bits) +
                        static_cast<uint32_t>(rounded);
  const uint32_t limit = format.max_code + (overflow == Overflow::ieee ? 1 : 0);
  return std::min(code, limit) | (bits != magnitude ? format.sign_bit() : 0);
}

/// Rounds as a GPU stores: FP8 saturates, and wider formats overflow to Inf.
constexpr uint32_t encode(Type type, float value) {
  return encode(type, value, is_fp8(type) ? Overflow::saturate : Overflow::ieee);
}

constexpr float max_of(Type type) { return decode(type, format_of(type).max_code); }

constexpr bool is_nan(Type type, uint32_t bits) {
  const Format& format = format_of(type);
  return (bits & (format.sign_bit() - 1)) > format.max_code + (type == Type::e4m3 ? 0 : 1);
}

/// Equality at a tolerance of zero: the same bits, or both NaN.
constexpr bool same_value(Type type, uint32_t left, uint32_t right) {
  return left == right || (is_nan(type, left) && is_nan(type, right));
}

/// A value stored in one of the narrow formats. Arithmetic on it is done in F32.
template <Type kFormat, class Bits>
class Narrow {
 public:
  static constexpr Type kType = kFormat;

  constexpr Narrow() = default;
  constexpr explicit Narrow(float value) : bits_(static_cast<Bits>(encode(kType, value))) {}
  constexpr Narrow(float value, Overflow overflow)
      : bits_(static_cast<Bits>(encode(kType, value, overflow))) {}

  static constexpr Narrow from_bits(Bits bits) { return std::bit_cast<Narrow>(bits); }
  [[nodiscard]] constexpr Bits bits() const { return bits_; }

  // NOLINTNEXTLINE(google-explicit-constructor): widening loses nothing.
  constexpr operator float() const { return decode(kType, bits_); }

 private:
  Bits bits_ = 0;
};

using E4M3 = Narrow<Type::e4m3, uint8_t>;
using E5M2 = Narrow<Type::e5m2, uint8_t>;
using BF16 = Narrow<Type::bf16, uint16_t>;
using F16 = Narrow<Type::f16, uint16_t>;

template <class Scalar>
inline constexpr Type kTypeOf = Scalar::kType;
template <>
inline constexpr Type kTypeOf<float> = Type::f32;

}  // namespace fp8check::reference
