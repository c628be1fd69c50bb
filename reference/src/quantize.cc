#include "fp8check/reference/quantize.h"

#include <cmath>
#include <stdexcept>

#include "floats.h"
#include "fp8check/reference/arithmetic.h"
#include "scales.h"

namespace fp8check::reference {
namespace {

using internal::Floats;
using internal::kParallelSize;
using Scales = internal::Scales<Floats>;

constexpr float kMinScale = Convention().floor;

/// A matrix as tiles of 128 x 128. They bound the memory in use, and no block scale straddles two.
class Tiles {
 public:
  explicit Tiles(const MatrixView& x) : x_(x), across_(ceil_div(x.cols, kBlock)) {}

  [[nodiscard]] int64_t count() const { return ceil_div(x_.rows, kBlock) * across_; }
  [[nodiscard]] int64_t row(int64_t tile) const { return tile / across_ * kBlock; }
  [[nodiscard]] int64_t col(int64_t tile) const { return tile % across_ * kBlock; }
  [[nodiscard]] Floats values(int64_t tile) const {
    return internal::widen(x_.block(row(tile), col(tile), std::min(kBlock, x_.rows - row(tile)),
                                    std::min(kBlock, x_.cols - col(tile))));
  }

 private:
  MatrixView x_;
  int64_t across_;
};

/// Magnitudes are compared as their bits, which have the same order and put NaN above Inf. A
/// maximum of floats would leave a NaN's fate to Eigen's vector code and to OpenMP.
using MagnitudeBits = Eigen::Array<int32_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class Values>
auto magnitude_bits(const Values& values, const Convention& convention) {
  constexpr auto kInf = std::bit_cast<int32_t>(std::numeric_limits<float>::infinity());
  constexpr auto kNan = std::bit_cast<int32_t>(std::numeric_limits<float>::quiet_NaN());
  return values.abs().unaryExpr([of_nan = convention.keeps_nan ? kNan : 0](float magnitude) {
    const auto bits = std::bit_cast<int32_t>(magnitude);
    return bits > kInf ? of_nan : bits;
  });
}

/// The amax of each group of elements that share a scale, in the shape of the scales.
Floats group_amaxes(const Convention& convention, const MatrixView& x, Granularity granularity) {
  if (granularity == Granularity::tensor) return Floats::Constant(1, 1, amax_under(convention, x));
  if (granularity == Granularity::row && x.cols == 0) return Floats::Zero(x.rows, 1);

  const Tiles tiles(x);
  MagnitudeBits largest(x.rows, ceil_div(x.cols, kBlock));
#pragma omp parallel for if (x.rows * x.cols > kParallelSize)
  for (int64_t tile = 0; tile < tiles.count(); ++tile) {
    const Floats values = tiles.values(tile);
    largest.col(tiles.col(tile) / kBlock).segment(tiles.row(tile), values.rows()) =
        magnitude_bits(values, convention).rowwise().maxCoeff();
  }

  if (granularity == Granularity::row) largest = largest.rowwise().maxCoeff().eval();
  if (granularity == Granularity::block_128x128) {
    MagnitudeBits squares(ceil_div(x.rows, kBlock), largest.cols());
    for (int64_t row = 0; row < x.rows; row += kBlock) {
      squares.row(row / kBlock) =
          largest.middleRows(row, std::min(kBlock, x.rows - row)).colwise().maxCoeff();
    }
    largest = std::move(squares);
  }
  return largest.unaryExpr([](int32_t bits) { return std::bit_cast<float>(bits); });
}

Matrix quantize_groups(const Convention& convention, const MatrixView& x, Type fp8,
                       Granularity granularity, const Scales& scales) {
  if (!is_fp8(fp8)) throw std::invalid_argument("the quantized type must be E4M3 or E5M2");
  const bool divides = convention.apply == Convention::Apply::divide;
  const Floats factors = scales.in_form(/*multipliers=*/!divides);
  const bool by_row = granularity == Granularity::row || granularity == Granularity::block_1x128;
  const Tiles tiles(x);
  Matrix out(fp8, x.rows, x.cols);
#pragma omp parallel for if (x.rows * x.cols > kParallelSize)
  for (int64_t tile = 0; tile < tiles.count(); ++tile) {
    Floats values = tiles.values(tile);
    const int64_t row = tiles.row(tile);
    const int64_t col = tiles.col(tile);
    const auto apply = [&](const auto& factor) { divides ? values /= factor : values *= factor; };
    const auto column = factors.col(factors.cols() == 1 ? 0 : col / kBlock);
    if (by_row) {
      apply(column.segment(row, values.rows()).rowwise().replicate(values.cols()));
    } else {
      apply(column[granularity == Granularity::tensor ? 0 : row / kBlock]);
    }
    internal::narrow(values, convention.overflow, out, row, col);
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
  Eigen::Map<Eigen::ArrayXf> history(state.history.data(), std::ssize(state.history));
  const int64_t slot = state.position % history.size();
  history[slot] = amax;
  state.position = static_cast<uint32_t>((slot + 1) % history.size());
  // Not maxCoeff(), whose answer depends on the vector width if a caller has put a NaN in the ring.
  const float largest = history.redux([](float a, float b) { return std::max(a, b); });
  state.scale = scale_for(largest, fp8, margin);
}

}  // namespace

float amax(const MatrixView& x) { return amax_under({}, x); }

float amax_under(const Convention& convention, const MatrixView& x) {
  const Tiles tiles(x);
  int32_t largest = 0;
#pragma omp parallel for reduction(max : largest) if (x.rows * x.cols > kParallelSize)
  for (int64_t tile = 0; tile < tiles.count(); ++tile) {
    const Floats values = tiles.values(tile);
    const Eigen::Map<const Eigen::ArrayXf> flat(values.data(), values.size());
    largest = std::max(largest, magnitude_bits(flat, convention).maxCoeff());
  }
  return std::bit_cast<float>(largest);
}

float scale_for(float amax, Type fp8, int margin) {
  const Eigen::Array<float, 1, 1> one(amax);
  return internal::scales_for(one, fp8, margin, {}).in_form(/*multipliers=*/false).value();
}

Matrix quantize(const MatrixView& x, Type fp8, float scale) {
  return quantize_under({}, x, fp8, scale);
}

Matrix quantize_under(const Convention& convention, const MatrixView& x, Type fp8, float scale) {
  return quantize_groups(convention, x, fp8, Granularity::tensor,
                         {Floats::Constant(1, 1, scale), convention.inverse});
}

Quantized quantize_current(const MatrixView& x, Type fp8, Granularity granularity, int margin) {
  return quantize_current_under({}, x, fp8, granularity, margin);
}

Quantized quantize_current_under(const Convention& convention, const MatrixView& x, Type fp8,
                                 Granularity granularity, int margin) {
  const Scales scales =
      internal::scales_for(group_amaxes(convention, x, granularity), fp8, margin, convention);
  Matrix reported(Type::f32, scales.values.rows(), scales.values.cols());
  internal::narrow(scales.in_form(convention.inverse), Overflow::ieee, reported);
  return {quantize_groups(convention, x, fp8, granularity, scales), std::move(reported)};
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
