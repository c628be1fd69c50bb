// The group rule on vectors of output columns. Highway compiles this once for each instruction set.
#include <stdexcept>
#include <string>
#include <utility>

#include "factors.h"
#include "panels.h"

// SVE's vectors have no size, so they cannot be put in arrays. Arm gets NEON.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "panel_kernel.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace fp8check::reference::internal::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, kMaxLanes>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
constexpr FloatTag kFloats;
constexpr IntTag kInts;
constexpr int kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Ints truncate(Floats values) {
  // On x86, ConvertTo spends three more instructions on saturation, which no term needs.
#if HWY_TARGET == HWY_AVX3
  return Ints{_mm512_cvttps_epi32(values.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Ints{_mm256_cvttps_epi32(values.raw)};
#else
  return hn::ConvertTo(kInts, values);
#endif
}

HWY_INLINE Floats power_of_two(Ints exponent) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::Add(exponent, hn::Set(kInts, 127))));
}

HWY_INLINE Ints exponent_of(Floats values) {
  const Ints field = hn::ShiftRight<23>(hn::BitCast(kInts, hn::Abs(values)));
  return hn::Sub(field, hn::Set(kInts, 127));
}

/// Converts with truncation: with the first dropped bit cleared, rounding to nearest rounds down.
HWY_INLINE Floats to_float_toward_zero(Ints units) {
  const Ints magnitude = hn::Abs(units);
  const Floats rounded =
      hn::ConvertTo(kFloats, hn::AndNot(hn::ShiftRight<24>(magnitude), magnitude));
  return hn::CopySignToAbs(rounded, hn::BitCast(kFloats, units));
}

/// The same for `first + second`, which can need 33 bits.
HWY_INLINE Floats sum_to_float_toward_zero(Ints first, Ints second) {
  const hn::RebindToUnsigned<IntTag> words;
  const Ints half = hn::Add(hn::And(first, second), hn::ShiftRight<1>(hn::Xor(first, second)));
  const Ints sign = hn::ShiftRight<31>(half);
  const auto wrapped = hn::Add(hn::BitCast(words, first), hn::BitCast(words, second));
  const auto magnitude =
      hn::Sub(hn::Xor(wrapped, hn::BitCast(words, sign)), hn::BitCast(words, sign));
  // A magnitude that fills all 32 bits loses its last one to truncation anyway.
  const auto is_large = hn::Lt(hn::BitCast(kInts, magnitude), hn::Zero(kInts));
  const Floats reduced = to_float_toward_zero(hn::IfThenElse(
      is_large, hn::BitCast(kInts, hn::ShiftRight<1>(magnitude)), hn::BitCast(kInts, magnitude)));
  const Floats whole =
      hn::IfThenElse(hn::RebindMask(kFloats, is_large), hn::Add(reduced, reduced), reduced);
  return hn::CopySignToAbs(whole, hn::BitCast(kFloats, sign));
}

/// The largest product exponent in each column of the panel, over kLength places from `begin`.
template <int kLength>
HWY_INLINE void largest_exponents(const Panels& panels, int row, int begin, int8_t* largest) {
  const hn::CappedTag<int8_t, kPanelCols> bytes;
  const uint32_t* const of_a = &panels.a_exponents[row][begin];
  for (int col = 0; col < panels.cols; col += static_cast<int>(hn::Lanes(bytes))) {
    const int8_t* const of_b = &panels.b_exponents[begin][col];
    const auto of_product = [&](int k) HWY_ATTR {
#if HWY_TARGET == HWY_SCALAR
      const auto a = hn::Set(bytes, static_cast<int8_t>(of_a[k]));
#else
      const auto a =
          hn::BitCast(bytes, hn::Set(hn::Repartition<uint32_t, decltype(bytes)>(), of_a[k]));
#endif
      return hn::Add(a, hn::Load(bytes, of_b + k * kPanelCols));
    };
    auto most = hn::Set(bytes, 2 * kNoExponent);
#pragma GCC unroll 16
    for (int k = 0; k < kLength; k += 2)
      most = hn::Max(most, hn::Max(of_product(k), of_product(k + 1)));
    hn::Store(most, bytes, largest + col);
  }
}

/// One group for kVectors vectors of columns from `col`; several hide each other's latency.
/// A group that `kIsWide` would overflow one 32-bit sum, so each half has its own.
template <int kLength, bool kIsWide, int kVectors>
HWY_INLINE void add_group(const InstructionRule& rule, const Panels& panels, int row, int col,
                          int begin, const int8_t* largest, float* sums) {
  const Ints least = hn::Set(kInts, kLeastProductExponent);
  const Ints align = hn::Set(kInts, rule.align_bits);
  const Floats keep_mask = hn::BitCast(kFloats, hn::Set(kInts, -(1 << (23 - rule.keep_bits))));

  const bool fits_f32 = rule.align_bits <= 16;

  Ints of_products[kVectors];
  Ints exponent[kVectors];
  Floats units_per_one[kVectors];
  Ints units[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const Floats c = hn::LoadU(kFloats, sums + col + v * kLanes);
    of_products[v] =
        hn::PromoteTo(kInts, hn::Load(hn::Rebind<int8_t, IntTag>(), largest + col + v * kLanes));
    exponent[v] = hn::Max(hn::Max(of_products[v], least), exponent_of(c));
    units_per_one[v] = power_of_two(hn::Sub(align, exponent[v]));
    units[v] = truncate(hn::Mul(hn::IfThenElseZero(hn::IsFinite(c), c), units_per_one[v]));
  }

  const float* const of_a = &panels.a_values[row][begin];
  const float* const of_b = &panels.b_values[begin][col];
  constexpr int kRun = kIsWide ? kLength / 2 : kLength;
  Ints first_half[kVectors];
#pragma GCC unroll 2
  for (int run = 0; run < kLength; run += kRun) {
    for (int v = 0; v < kVectors; ++v) {
      first_half[v] = units[v];
      if (run > 0) units[v] = hn::Zero(kInts);
    }
#pragma GCC unroll 4
    for (int k = run; k < run + kRun; ++k) {
      const Floats a = hn::Set(kFloats, of_a[k]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const Floats product = hn::Mul(a, hn::Load(kFloats, of_b + k * kPanelCols + v * kLanes));
        units[v] = hn::Add(units[v], truncate(hn::Mul(product, units_per_one[v])));
      }
    }
  }

#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const Floats c = hn::LoadU(kFloats, sums + col + v * kLanes);
    const Floats whole = kIsWide    ? sum_to_float_toward_zero(first_half[v], units[v])
                         : fits_f32 ? hn::ConvertTo(kFloats, units[v])
                                    : to_float_toward_zero(units[v]);
    const Floats sum =
        hn::Mul(hn::And(whole, keep_mask), power_of_two(hn::Sub(exponent[v], align)));
    // A `c` with no product beside it may be too small to scale. Adding zero turns -0 into +0.
    const Floats c_alone = hn::Add(hn::And(c, keep_mask), hn::Zero(kFloats));
    const auto no_products = hn::RebindMask(kFloats, hn::Lt(of_products[v], least));
    hn::StoreU(hn::IfThenElse(hn::IsFinite(c), hn::IfThenElse(no_products, c_alone, sum), c),
               kFloats, sums + col + v * kLanes);
  }
}

template <int kLength, bool kIsWide = false>
HWY_INLINE void advance_rows(const InstructionRule rule, const Panels& panels, float* c,
                             int64_t c_stride) {
  const int cols = panels.cols;
  // A row that ends inside a vector, or whose `c` comes last, is summed on the side.
  const bool in_place = cols % kLanes == 0 && !rule.adds_c_last;
  alignas(64) float aside[kPanelCols] = {};
  float first_group[kPanelCols];
  alignas(64) int8_t largest[kPanelCols];

  for (int row = 0; row < panels.rows; ++row) {
    float* const c_row = c + row * c_stride;
    float* const sums = in_place ? c_row : aside;
    for (int col = 0; col < cols && !in_place; ++col)
      sums[col] = rule.adds_c_last ? 0.0F : c_row[col];
    for (int begin = 0; begin < kInstructionK; begin += kLength) {
      for (int col = 0; col < cols && begin > 0 && rule.adds_groups_apart; ++col)
        first_group[col] = std::exchange(sums[col], 0.0F);
      largest_exponents<kLength>(panels, row, begin, largest);
      int col = 0;
      for (; col + 4 * kLanes <= cols; col += 4 * kLanes) {
        add_group<kLength, kIsWide, 4>(rule, panels, row, col, begin, largest, sums);
      }
      for (; col < cols; col += kLanes)
        add_group<kLength, kIsWide, 1>(rule, panels, row, col, begin, largest, sums);
    }
    for (int col = 0; col < cols && kLength < kInstructionK && rule.adds_groups_apart; ++col)
      sums[col] += first_group[col];
    for (int col = 0; col < cols && !in_place; ++col) {
      c_row[col] = rule.adds_c_last ? sums[col] + c_row[col] : sums[col];
    }
  }
}

void advance_panel(const InstructionRule& rule, const Panels& panels, float* c, int64_t c_stride) {
  if (rule.second_group != 0) return advance_rows<kInstructionK / 2>(rule, panels, c, c_stride);
  if (rule.align_bits > 23) return advance_rows<kInstructionK, true>(rule, panels, c, c_stride);
  advance_rows<kInstructionK>(rule, panels, c, c_stride);
}

}  // namespace fp8check::reference::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fp8check::reference {

// Highway's own dispatcher lives in a shared library. Choosing here keeps the reference
// self-contained, so that a binary can be copied to a GPU runner, and lets tests run each variant.
const std::vector<Simd>& supported_simd() {
  static const std::vector<Simd> supported = [] {
    std::vector<Simd> found{Simd::baseline};
#if HWY_ARCH_X86
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2")) {
      return found;
    }
    found.push_back(Simd::avx2);
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      found.push_back(Simd::avx512);
    }
#endif
    return found;
  }();
  return supported;
}

std::string_view name_of(Simd simd) {
  constexpr std::array<std::string_view, 3> kNames{"baseline", "avx2", "avx512"};
  return kNames.at(static_cast<size_t>(simd));
}

internal::PanelKernel internal::panel_kernel(Simd simd) {
  if (simd > best_simd()) {
    throw std::invalid_argument("this CPU does not run " + std::string(name_of(simd)));
  }
  const std::array<PanelKernel, 3> kernels{nullptr, HWY_CHOOSE_AVX2(advance_panel),
                                           HWY_CHOOSE_AVX3(advance_panel)};
  const PanelKernel chosen = kernels.at(static_cast<size_t>(simd));
  return chosen != nullptr ? chosen : &HWY_STATIC_DISPATCH(advance_panel);
}

}  // namespace fp8check::reference
#endif
