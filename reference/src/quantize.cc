#include "fp8check/reference/quantize.h"

#include <cmath>
#include <stdexcept>

#include "fp8check/reference/arithmetic.h"
#include "fp8check/reference/eigen.h"

namespace fp8check::reference {
namespace {

/// Below this many elements, starting threads costs more than they save.
constexpr int64_t kParallelSize = 1 << 18;
constexpr float kMinScale = Convention().floor;

/// A scale both ways. One of them was derived, and the other is its rounded inverse.
struct Factors {
  float step;
  float multiplier;

  static Factors of_step(float step) { return {step, 1 / step}; }
  static Factors of_multiplier(float multiplier) { return {1 / multiplier, multiplier}; }
};

float to_power_of_two(float value, bool upward) {
  if (!std::isfinite(value)) return value;
  const uint32_t bits = std::bit_cast<uint32_t>(value) + (upward ? 0x7FFFFF : 0);
  return std::bit_cast<float>(bits & 0xFF800000);
}

/// Each comparison is false for a NaN, which so passes through the floors.
Factors factors_for(float amax, Type fp8, int margin, const Convention& convention) {
  using Zero = Convention::Zero;
  const Zero zero = convention.zero;
  const float floor = convention.floor;
  if (zero == Zero::amax_floor && amax < floor) amax = floor;
  if (zero == Zero::amax_plus) amax += floor;
  if (zero == Zero::one && amax == 0) return {1, 1};
  if (zero == Zero::one_unless_finite && (amax == 0 || !std::isfinite(amax))) return {1, 1};

  const auto quotient = [&](float a, float b) {
    return convention.via_reciprocal ? a * (1 / b) : a / b;
  };
  if (convention.apply == Convention::Apply::multiply) {
    float multiplier = std::ldexp(quotient(max_of(fp8), amax), -margin);
    if (zero == Zero::one_unless_finite && std::isinf(multiplier)) multiplier = max_of(Type::f32);
    if (zero == Zero::scale_floor && multiplier > 1 / floor) multiplier = 1 / floor;
    return Factors::of_multiplier(convention.power_of_two ? to_power_of_two(multiplier, false)
                                                          : multiplier);
  }
  float step = std::ldexp(quotient(amax, max_of(fp8)), margin);
  if (zero == Zero::scale_floor && step < floor) step = floor;
  return Factors::of_step(convention.power_of_two ? to_power_of_two(step, true) : step);
}

/// Quantizes each `group_rows` x `group_cols` elements with their own entry of `factors`.
Matrix quantize_groups(const MatrixView& x, Type fp8, const std::vector<Factors>& factors,
                       int64_t group_rows, int64_t group_cols, const Convention& convention) {
  if (!is_fp8(fp8)) throw std::invalid_argument("the quantized type must be E4M3 or E5M2");
  const bool divides = convention.apply == Convention::Apply::divide;
  Matrix out(fp8, x.rows, x.cols);
#pragma omp parallel for if (x.rows * x.cols > kParallelSize)
  for (int64_t row = 0; row < x.rows; ++row) {
    for (int64_t first = 0; first < x.cols; first += group_cols) {
      const Factors by =
          factors[row / group_rows * ceil_div(x.cols, group_cols) + first / group_cols];
      for (int64_t col = first; col < std::min(first + group_cols, x.cols); ++col) {
        const float scaled = divides ? x(row, col) / by.step : x(row, col) * by.multiplier;
        out.set_bits(row, col, encode(fp8, scaled, convention.overflow));
      }
    }
  }
  return out;
}

void advance(DelayedScaling& state, float amax, Type fp8, int margin) {
  state.used_scale = state.scale;
  state.amax = amax;
  if (std::isinf(amax)) {
    ++state.overflows;
    return;
  }
  const size_t slot = state.position % state.history.size();
  state.history[slot] = amax;
  state.position = static_cast<uint32_t>((slot + 1) % state.history.size());
  state.scale = scale_for(std::ranges::max(state.history), fp8, margin);
}

}  // namespace

float amax(const MatrixView& x) {
  float largest = 0;
  if (x.cols == 0) return largest;
#pragma omp parallel for reduction(max : largest) if (x.rows * x.cols > kParallelSize)
  for (int64_t row = 0; row < x.rows; ++row) {
    const float of_row = values_of(x.select_rows(row, 1)).abs().maxCoeff<Eigen::PropagateNumbers>();
    if (of_row > largest) largest = of_row;
  }
  return largest;
}

float amax_under(const Convention& convention, const MatrixView& x) {
  const bool is_nan = convention.keeps_nan && values_of(x).isNaN().any();
  return is_nan ? std::numeric_limits<float>::quiet_NaN() : amax(x);
}

float scale_for(float amax, Type fp8, int margin) {
  return factors_for(amax, fp8, margin, {}).step;
}

Matrix quantize(const MatrixView& x, Type fp8, float scale) {
  return quantize_under({}, x, fp8, scale);
}

Matrix quantize_under(const Convention& convention, const MatrixView& x, Type fp8, float scale) {
  const Factors given =
      convention.inverse ? Factors::of_multiplier(scale) : Factors::of_step(scale);
  return quantize_groups(x, fp8, {given}, x.rows, x.cols, convention);
}

Quantized quantize_current(const MatrixView& x, Type fp8, Granularity granularity, int margin) {
  return quantize_current_under({}, x, fp8, granularity, margin);
}

Quantized quantize_current_under(const Convention& convention, const MatrixView& x, Type fp8,
                                 Granularity granularity, int margin) {
  const bool whole_rows = granularity == Granularity::tensor || granularity == Granularity::row;
  const int64_t group_cols = whole_rows ? x.cols : kBlock;
  const int64_t group_rows = granularity == Granularity::tensor          ? x.rows
                             : granularity == Granularity::block_128x128 ? kBlock
                                                                         : 1;
  Matrix scales(Type::f32, granularity == Granularity::tensor ? 1 : ceil_div(x.rows, group_rows),
                whole_rows ? 1 : ceil_div(x.cols, kBlock));
  std::vector<Factors> factors(scales.rows() * scales.cols());
#pragma omp parallel for if (x.rows * x.cols > kParallelSize && scales.rows() > 1)
  for (int64_t i = 0; i < scales.rows(); ++i) {
    for (int64_t j = 0; j < scales.cols(); ++j) {
      const int64_t row = i * group_rows;
      const int64_t col = j * group_cols;
      const MatrixView group =
          x.block(row, col, std::min(group_rows, x.rows - row), std::min(group_cols, x.cols - col));
      const Factors found = factors_for(amax_under(convention, group), fp8, margin, convention);
      factors[i * scales.cols() + j] = found;
      scales.set(i, j, convention.inverse ? found.multiplier : found.step);
    }
  }
  Matrix values = quantize_groups(x, fp8, factors, group_rows, group_cols, convention);
  return {std::move(values), std::move(scales)};
}

Matrix DelayedScaling::step(const MatrixView& x, Type fp8, int margin) {
  if (history.empty()) throw std::invalid_argument("the amax history is empty");
  const float measured = reference::amax(x);
  if (warm_start && !(scale > kMinScale)) advance(*this, measured, fp8, margin);
  Matrix values = quantize(x, fp8, scale);
  advance(*this, measured, fp8, margin);
  return values;
}

}  // namespace fp8check::reference
