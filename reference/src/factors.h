// Every FP8 code as a tensor core sees it: a value, and the exponent that it is aligned by.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "fp8check/reference/instruction.h"

namespace fp8check::reference::internal {

/// The exponent of a zero. Any sum with it lies below kLeastProductExponent and fits eight bits.
inline constexpr int kNoExponent = -64;
inline constexpr int kLeastProductExponent = -32;

struct Factor {
  float value;
  int8_t exponent;
  bool finite;
};

using FactorTable = std::array<Factor, 256>;

/// The exponent of a non-zero value; subnormals have the least exponent of their format.
constexpr int exponent_in(Type type, float value) {
  const int field = static_cast<int>(std::bit_cast<uint32_t>(value) >> 23 & 0xFF);
  return std::max(field - 127, format_of(type).min_exponent);
}

constexpr FactorTable make_factors(Type stored, Type multiplied_as) {
  FactorTable table{};
  for (uint32_t code = 0; code < table.size(); ++code) {
    const float value = decode(stored, code);
    const bool finite = (code & 0x7F) <= format_of(stored).max_code;
    const int exponent = finite && value != 0 ? exponent_in(multiplied_as, value) : kNoExponent;
    table[code] = {value, static_cast<int8_t>(exponent), finite};
  }
  return table;
}

inline const FactorTable& factors_of(Type fp8, const InstructionRule& rule = {}) {
  static constexpr FactorTable kE4M3 = make_factors(Type::e4m3, Type::e4m3);
  static constexpr FactorTable kE4M3Widened = make_factors(Type::e4m3, Type::f16);
  static constexpr FactorTable kE5M2 = make_factors(Type::e5m2, Type::e5m2);
  static constexpr FactorTable kE5M2AsBf16 = make_factors(Type::e5m2, Type::bf16);
  if (fp8 == Type::e5m2) return rule.widens_to_bf16 ? kE5M2AsBf16 : kE5M2;
  return rule.widens_to_f16 || rule.widens_to_bf16 ? kE4M3Widened : kE4M3;
}

/// One row of an FP8 matrix.
class FactorRow {
 public:
  FactorRow(const MatrixView& matrix, int64_t row, const InstructionRule& rule = {})
      : table_(factors_of(matrix.type, rule)),
        codes_(static_cast<const uint8_t*>(matrix.data)),
        first_(row * matrix.row_stride),
        stride_(matrix.col_stride) {}

  const Factor& operator[](int64_t k) const { return table_[codes_[first_ + k * stride_]]; }

 private:
  const FactorTable& table_;
  const uint8_t* codes_;
  int64_t first_;
  int64_t stride_;
};

/// The values of K that one call of dot_accumulate or multiply_accumulate can take.
constexpr int64_t reach_of(const InstructionRule& rule) {
  return rule.adder == InstructionRule::Adder::groups ? kInstructionK : int64_t{1} << 62;
}

/// Throws std::invalid_argument unless `a` and `b` can be the operands of one instruction.
void validate_operands(const InstructionRule& rule, const MatrixView& a, const MatrixView& b);

}  // namespace fp8check::reference::internal
