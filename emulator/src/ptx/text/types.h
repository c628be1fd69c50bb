// The types that declarations and instructions name.
#pragma once

#include <optional>
#include <string_view>

#include "fp8check/reference/formats.h"

namespace fp8check::emulator::ptx {

/// What a register holds, whatever its type.
using Word = uint64_t;

struct DataType {
  enum class Kind : uint8_t { bits, natural, integer, predicate, real, tf32 };

  Kind kind = Kind::bits;
  uint8_t bits = 0;  ///< Of each lane.
  uint8_t lanes = 1;
  reference::Type format = reference::Type::f32;  ///< Of a real of up to 32 bits.

  [[nodiscard]] constexpr bool is_real() const { return kind >= Kind::real; }
  [[nodiscard]] constexpr bool is_signed() const { return kind == Kind::integer; }
  [[nodiscard]] constexpr bool is_f32() const { return kind == Kind::real && bits == 32; }
  [[nodiscard]] constexpr bool is_f64() const { return kind == Kind::real && bits == 64; }
  [[nodiscard]] constexpr size_t bytes() const { return bits * lanes / 8; }
  [[nodiscard]] constexpr Word mask() const { return ~Word{0} >> (64 - bits); }
  [[nodiscard]] constexpr Word sign_bit() const { return Word{1} << (bits - 1); }
  /// The first lane in 64 bits, by its sign if it has one.
  [[nodiscard]] constexpr Word extend(Word word) const {
    const Word sign = is_signed() ? sign_bit() : 0;
    return ((word & mask()) ^ sign) - sign;
  }
  /// An unsigned number that sorts as the first lane's integer does.
  [[nodiscard]] constexpr Word rank(Word word) const {
    return (word & mask()) ^ (is_signed() ? sign_bit() : 0);
  }
  [[nodiscard]] constexpr DataType widened() const {
    return {kind, static_cast<uint8_t>(2 * bits)};
  }

  friend constexpr bool operator==(DataType, DataType) = default;
};

inline constexpr DataType kPredicate{DataType::Kind::predicate, 1};
inline constexpr DataType kU32{DataType::Kind::natural, 32};
inline constexpr DataType kU64{DataType::Kind::natural, 64};
inline constexpr DataType kF32{DataType::Kind::real, 32};

/// Such as "bf16x2".
constexpr std::optional<DataType> type_named(std::string_view name) {
  using Kind = DataType::Kind;
  if (name == "pred") return kPredicate;
  if (name == "tf32") return DataType{Kind::tf32, 32};
  if (name == "f64") return DataType{Kind::real, 64};
  const uint8_t lanes = name.ends_with("x2") ? 2 : 1;
  if (lanes == 2) name.remove_suffix(2);
  for (size_t i = 0; i < reference::kFormats.size(); ++i) {
    const auto bits = static_cast<uint8_t>(8 * reference::kFormats[i].bytes);
    if (name == reference::kFormats[i].name && bits * lanes <= 32)
      return DataType{Kind::real, bits, lanes, static_cast<reference::Type>(i)};
  }
  const size_t kind = name.empty() ? 3 : std::string_view("bus").find(name[0]);
  if (kind > 2) return std::nullopt;
  name.remove_prefix(1);
  const uint8_t bits = name == "8"    ? 8
                       : name == "16" ? 16
                       : name == "32" ? 32
                       : name == "64" ? 64
                                      : 0;
  if (bits == 0 || (lanes == 2 && bits != 16)) return std::nullopt;
  return DataType{static_cast<Kind>(kind), bits, lanes};
}

}  // namespace fp8check::emulator::ptx
