#include "fp8check/reference/fused.h"

#include <array>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "floats.h"

namespace fp8check::reference {
namespace {

using internal::Floats;

float silu(float x) {
  if (std::isnan(x)) return x;
  if (x < -86) return -0.0F;
  const float t = -std::min(x, 86.0F);
  const double n = std::nearbyint(double{t} * double{std::numbers::log2e_v<float>});
  const float r = std::fma(static_cast<float>(n), -std::numbers::ln2_v<float>, t);
  float series = 0;
  for (const float factorial : {720.0F, 120.0F, 24.0F, 6.0F, 2.0F, 1.0F, 1.0F}) {
    series = std::fma(series, r, 1 / factorial);
  }
  return x * (1 / std::fma(series, std::ldexp(1.0F, static_cast<int>(n)), 1.0F));
}

float sum_of_squares(const Floats& row) {
  constexpr int64_t kRun = 8;
  constexpr int64_t kRuns = 128;
  float total = 0;
  for (int64_t first = 0; first < row.size(); first += kRun * kRuns) {
    std::array<float, kRuns> sums{};
    for (int64_t i = 0; i < std::min(kRun * kRuns, row.size() - first); ++i) {
      sums[i / kRun] = std::fma(row(first + i), row(first + i), sums[i / kRun]);
    }
    for (int64_t half = kRuns / 2; half > 0; half /= 2) {
      for (int64_t i = 0; i < half; ++i) sums[i] += sums[i + half];
    }
    total += sums[0];
  }
  return total;
}

/// Of the shape of `like`, from `of_row(row)`.
template <class OfRow>
Matrix row_by_row(const MatrixView& like, OfRow of_row) {
  Matrix result(Type::f32, like.rows, like.cols);
#pragma omp parallel for if (like.rows * like.cols > internal::kParallelSize)
  for (int64_t row = 0; row < like.rows; ++row) {
    internal::narrow(of_row(row), Overflow::ieee, result, row);
  }
  return result;
}

}  // namespace

Matrix silu_mul(const MatrixView& gate, const MatrixView& up) {
  if (up.rows != gate.rows || up.cols != gate.cols) {
    throw std::invalid_argument("up must have the shape of gate");
  }
  return row_by_row(gate, [&](int64_t row) -> Floats {
    return internal::widen(gate.select_rows(row, 1)).unaryExpr(&silu) *
           internal::widen(up.select_rows(row, 1));
  });
}

Matrix rms_norm(const MatrixView& x, const MatrixView& weight, float eps) {
  if (weight.rows != x.cols || weight.cols != 1) {
    throw std::invalid_argument("weight must have one element for each column of x");
  }
  const Floats weights = internal::widen(weight.transposed());
  return row_by_row(x, [&](int64_t row) -> Floats {
    const Floats values = internal::widen(x.select_rows(row, 1));
    const float mean = sum_of_squares(values) / static_cast<float>(x.cols);
    return values * (1 / std::sqrt(mean + eps)) * weights;
  });
}

}  // namespace fp8check::reference
