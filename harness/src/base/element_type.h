// What a tensor's elements can be: the reference's five formats, and types that it has no use for.
#pragma once

#include <cmath>
#include <optional>

#include "fp8check/reference/matrix.h"

namespace fp8check::harness {

using reference::Matrix;
using reference::MatrixView;
using reference::Type;

enum class ElementType : uint8_t { e4m3, e5m2, bf16, f16, f32, e8m0, i32 };

constexpr ElementType element_type(Type format) { return static_cast<ElementType>(format); }

constexpr std::optional<Type> format_in(ElementType type) {
  return type <= ElementType::f32 ? std::optional(static_cast<Type>(type)) : std::nullopt;
}

/// The format of a Matrix that holds such elements. If they have none, only its bits have meaning.
constexpr Type carrier_of(ElementType type) {
  return format_in(type).value_or(type == ElementType::e8m0 ? Type::e4m3 : Type::f32);
}

inline float rounded_to(Type type, float value) { return decode(type, encode(type, value)); }
inline float least_normal(Type type) { return std::ldexp(1.0F, format_of(type).min_exponent); }

/// An element of a floating-point type, from the Matrix that carries it.
inline float value_at(ElementType type, const MatrixView& carried, int64_t row, int64_t col) {
  if (type != ElementType::e8m0) return carried(row, col);
  const auto code = static_cast<int>(carried.bits(row, col));
  return code == 0xFF ? NAN : std::ldexp(1.0F, code - 127);
}

}  // namespace fp8check::harness
