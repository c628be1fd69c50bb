// multiply_accumulate: cuts a tile into panels, and settles NaN and Inf outside the vector code.
#include "panels.h"

#include <bitset>
#include <cmath>
#include <memory>
#include <stdexcept>

#include "factors.h"
#include "ordered_sums.h"

namespace fp8check::reference {
namespace {

using internal::Factor;
using internal::FactorRow;
using internal::kPanelCols;
using internal::kPanelRows;
using internal::Panels;

constexpr Factor kZero{0, internal::kNoExponent, true};

/// For each k, its place in a panel.
using Places = std::array<uint8_t, kInstructionK>;

Places places_for(const InstructionRule& rule) {
  Places places{};
  int first = 0;
  int second = std::popcount(~rule.second_group);
  for (int k = 0; k < kInstructionK; ++k) {
    places[k] = static_cast<uint8_t>((rule.second_group >> k & 1) != 0 ? second++ : first++);
  }
  return places;
}

/// Hands `store` the 32 factors of a row. Returns whether any was NaN or Inf.
template <class Store>
bool pack_row(const FactorRow row, int64_t length, const Places& places, Store store) {
  bool finite = true;
  if (length == kInstructionK) {
#pragma GCC unroll 32
    for (int k = 0; k < kInstructionK; ++k) {
      const Factor factor = row[k];
      finite &= factor.finite;
      store(places[k], factor);
    }
    if (finite) return false;
  }
  for (int k = 0; k < kInstructionK; ++k) {
    const Factor factor = k < length ? row[k] : kZero;
    finite &= factor.finite;
    store(places[k], factor.finite ? factor : kZero);
  }
  return !finite;
}

std::bitset<kPanelRows> pack_a(const InstructionRule& rule, const MatrixView& a, Panels& panels) {
  const Places places = places_for(rule);
  std::bitset<kPanelRows> special;
  panels.rows = static_cast<int>(a.rows);
  for (int row = 0; row < a.rows; ++row) {
    special[row] = pack_row({a, row, rule}, a.cols, places, [&](int place, const Factor& factor) {
      panels.a_values[row][place] = factor.value;
      panels.a_exponents[row][place] = static_cast<uint8_t>(factor.exponent) * 0x01010101U;
    });
  }
  return special;
}

std::bitset<kPanelCols> pack_b(const InstructionRule& rule, const MatrixView& b, Panels& panels) {
  const Places places = places_for(rule);
  std::bitset<kPanelCols> special;
  panels.cols = static_cast<int>(b.rows);
  for (int col = 0; col < b.rows; ++col) {
    special[col] = pack_row({b, col, rule}, b.cols, places, [&](int place, const Factor& factor) {
      panels.b_values[place][col] = factor.value;
      panels.b_exponents[place][col] = factor.exponent;
    });
  }
  return special;
}

/// With a NaN or Inf among the factors this is NaN or Inf too, and overrides any finite sum.
float ieee_dot(const FactorRow& a, const FactorRow& b, int64_t length) {
  float sum = 0;
  for (int k = 0; k < length && !std::isnan(sum); ++k) sum += a[k].value * b[k].value;
  return sum;
}

/// The vector code sums 16 products at a time in 32-bit integers, and truncates a lone `c` with one
/// mask.
void validate_rule(const InstructionRule& rule) {
  const bool halves = std::popcount(rule.second_group) == kInstructionK / 2;
  const bool fits =
      (halves || rule.second_group == 0) && rule.align_bits <= 25 && rule.keep_bits >= 0;
  const bool one_mask = rule.keep_bits == std::min(rule.align_bits, 23);
  if (!fits || !one_mask) throw std::invalid_argument("the fast model cannot run this rule");
}

}  // namespace

void multiply_accumulate(const InstructionRule& rule, const MatrixView& a, const MatrixView& b,
                         float* c, int64_t c_stride, Simd simd) {
  internal::validate_operands(rule, a, b);
  if (rule.adder != InstructionRule::Adder::groups) {
    return internal::add_products_in_order(rule.adder, a, b, c, c_stride);
  }
  validate_rule(rule);
  const internal::PanelKernel kernel = internal::panel_kernel(simd);
  thread_local const auto storage = std::make_unique<Panels>();
  Panels& panels = *storage;

  for (int64_t row0 = 0; row0 < a.rows; row0 += kPanelRows) {
    const MatrixView a_panel = a.select_rows(row0, std::min<int64_t>(kPanelRows, a.rows - row0));
    const auto special_rows = pack_a(rule, a_panel, panels);
    for (int64_t col0 = 0; col0 < b.rows; col0 += kPanelCols) {
      const MatrixView b_panel = b.select_rows(col0, std::min<int64_t>(kPanelCols, b.rows - col0));
      const auto special_cols = pack_b(rule, b_panel, panels);
      float* const c_panel = c + row0 * c_stride + col0;
      kernel(rule, panels, c_panel, c_stride);

      if (special_rows.none() && special_cols.none()) continue;
      for (int row = 0; row < panels.rows; ++row) {
        for (int col = 0; col < panels.cols; ++col) {
          if (!special_rows[row] && !special_cols[col]) continue;
          c_panel[row * c_stride + col] += ieee_dot({a_panel, row}, {b_panel, col}, a.cols);
        }
      }
    }
  }
}

}  // namespace fp8check::reference
