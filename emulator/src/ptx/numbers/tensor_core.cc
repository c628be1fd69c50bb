#include "ptx/numbers/tensor_core.h"

#include <cstring>

#include "ptx/numbers/rounding.h"

namespace fp8check::emulator::ptx {
namespace {

using reference::Type;

constexpr int kMaxK = 16;
/// Every N is a multiple of this, and the loops over it are vectorised.
constexpr int kStrip = 8;
constexpr int16_t kZeroExponent = -1000;

Word element(const OperandRow& row, DataType type, int k) {
  return row[k * type.bits / 32] >> k * type.bits % 32 & type.mask();
}

/// Rows of factors by K, and what each is aligned by.
template <int kRows>
struct Factors {
  double values[kMaxK][kRows];
  int16_t exponents[kMaxK][kRows];

  Factors(std::span<const OperandRow, kRows> rows, DataType type) {
    const int least = format_of(type.format).min_exponent;
    for (int k = 0; k < 256 / type.bits; ++k) {
      for (int row = 0; row < kRows; ++row) {
        const Word bits = element(rows[row], type, k);
        const float value = decode(type.format, type.bits == 32 ? bits & ~Word{0x1FFF} : bits);
        values[k][row] = value;
        exponents[k][row] = exponent(value, least);
      }
    }
  }

  static int16_t exponent(float value, int least) {
    const int own = static_cast<int>(std::bit_cast<uint32_t>(value) >> 23 & 0xFF) - 127;
    return value == 0 ? kZeroExponent : static_cast<int16_t>(std::max(own, least));
  }
};

struct Adder {
  int products;
  int align_bits;
  int least_exponent;
  RealForm sum;
};

double power_of_two(int exponent) { return as_f64(static_cast<Word>(exponent + 1023) << 52); }

/// As for FP8: each term is truncated below the group's largest, and they are added exactly.
void add_group(const Adder& adder, const Factors<kTileRows>& a, int row, const Factors<kStrip>& b,
               int first, uint32_t* sums) {
  const Type format = adder.sum.type.format;
  float c[kStrip];
  int16_t largest[kStrip];
  for (int col = 0; col < kStrip; ++col) {
    c[col] = decode(format, sums[col]);
    largest[col] =
        std::max<int16_t>(a.exponent(c[col], format_of(format).min_exponent), adder.least_exponent);
  }
  for (int k = first; k < first + adder.products; ++k) {
    for (int col = 0; col < kStrip; ++col)
      largest[col] = std::max<int16_t>(largest[col], a.exponents[k][row] + b.exponents[k][col]);
  }
  // Past 2^52, a double has no fraction. NaN and Inf go through as IEEE 754 has it.
  const auto whole = [](double units) {
    const double nearest = (std::abs(units) + 0x1p52) - 0x1p52;
    return std::copysign(nearest - (nearest > std::abs(units) ? 1.0 : 0.0), units);
  };
  double per_one[kStrip];
  double units[kStrip];
  for (int col = 0; col < kStrip; ++col) {
    per_one[col] = power_of_two(adder.align_bits - largest[col]);
    units[col] = 0.0 + whole(c[col] * per_one[col]);
  }
  for (int k = first; k < first + adder.products; ++k) {
    for (int col = 0; col < kStrip; ++col)
      units[col] += whole(a.values[k][row] * b.values[k][col] * per_one[col]);
  }
  for (int col = 0; col < kStrip; ++col) {
    const double sum = units[col] / per_one[col];
    const bool is_usual = format == Type::f32 && std::abs(sum) >= 0x1p-126;
    sums[col] = is_usual ? word_of(static_cast<float>(as_f64(word_of(sum) >> 29 << 29)))
                         : adder.sum.write(sum);
  }
}

void multiply_wide(const TensorForm& form, int architecture,
                   std::span<const OperandRow, kTileRows> a, std::span<const OperandRow> b,
                   std::span<SumRow, kTileRows> sums) {
  const int k = 256 / form.a.bits;
  const RealForm sum{form.sum, form.sum.is_f32() ? Rounding::toward_zero : Rounding::nearest};
  const Adder adder = architecture < 90 ? Adder{k / 2, 24, -132, sum} : Adder{k, 25, -133, sum};
  const Factors<kTileRows> left(a, form.a);
  for (size_t col = 0; col < b.size(); col += kStrip) {
    const Factors<kStrip> right(b.subspan(col).first<kStrip>(), form.b);
    for (int row = 0; row < kTileRows; ++row) {
      for (int first = 0; first < k; first += adder.products)
        add_group(adder, left, row, right, first, &sums[row][col]);
    }
  }
}

void multiply_integers(const TensorForm& form, std::span<const OperandRow, kTileRows> a,
                       std::span<const OperandRow> b, std::span<SumRow, kTileRows> sums) {
  const auto widen = [](const OperandRow& row, DataType type) {
    std::array<int16_t, 32> values;
    for (int k = 0; k < 32; ++k)
      values[k] = static_cast<int16_t>(type.extend(element(row, type, k)));
    return values;
  };
  std::array<std::array<int16_t, 32>, kTileRows> left;
  for (int row = 0; row < kTileRows; ++row) left[row] = widen(a[row], form.a);
  for (size_t col = 0; col < b.size(); ++col) {
    const auto right = widen(b[col], form.b);
    for (int row = 0; row < kTileRows; ++row) {
      int32_t dot = 0;
      for (int k = 0; k < 32; ++k) dot += left[row][k] * right[k];
      const int64_t sum = int64_t{dot} + static_cast<int32_t>(sums[row][col]);
      sums[row][col] = form.saturates ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum;
    }
  }
}

void multiply_fp8(const TensorForm& form, const reference::InstructionRule& rule,
                  std::span<const OperandRow, kTileRows> a, std::span<const OperandRow> b,
                  std::span<SumRow, kTileRows> sums) {
  float reals[kTileRows * kMaxTileCols];
  const auto cols = std::ssize(b);
  for (int row = 0; row < kTileRows; ++row)
    std::memcpy(&reals[row * cols], sums[row].data(), 4 * cols);
  multiply_accumulate(rule, {form.a.format, a.data(), kTileRows, 32, 32},
                      {form.b.format, b.data(), cols, 32, 32}, reals, cols);
  for (int row = 0; row < kTileRows; ++row) {
    for (int col = 0; col < cols; ++col) sums[row][col] = word_of(reals[row * cols + col]);
  }
}

}  // namespace

bool TensorForm::is_modelled() const {
  if (a.lanes != 1 || b.lanes != 1 || sum.lanes != 1 || a.bits != b.bits ||
      a.is_real() != b.is_real())
    return false;
  if (!a.is_real()) return a.bits == 8 && sum.is_signed() && sum.bits == 32;
  if (saturates) return false;
  if (a.bits == 8) return sum.is_f32();
  return a == b && (a.bits == 16 || a.kind == DataType::Kind::tf32) &&
         (sum.is_f32() || (sum == a && a.format == Type::f16));
}

void multiply_tile(const TensorForm& form, const reference::InstructionRule& fp8_rule,
                   int architecture, std::span<const OperandRow, kTileRows> a,
                   std::span<const OperandRow> b, std::span<SumRow, kTileRows> sums) {
  if (!form.a.is_real()) return multiply_integers(form, a, b, sums);
  if (form.a.bits == 8) return multiply_fp8(form, fp8_rule, a, b, sums);
  multiply_wide(form, architecture, a, b, sums);
}

}  // namespace fp8check::emulator::ptx
