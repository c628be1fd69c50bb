#include "fp8check/reference/quantize.h"

#include <cmath>
#include <stdexcept>

#include "floats.h"
#include "fp8check/reference/arithmetic.h"
#include "fp8check/reference/group_scale.h"

namespace fp8check::reference {
namespace {

using internal::Floats;
using internal::kParallelSize;

constexpr float kMinScale = Convention().floor;

/// A matrix as tiles of up to 128 x 128, which bound the memory in use. A column of tiles is a
/// strip, and no strip straddles two groups.
class Tiles {
 public:
  struct Strip {
    int64_t col;
    int64_t width;
    int64_t group;
  };

  explicit Tiles(const MatrixView& x, GroupShape shape = {}) : x_(x) {
    const int64_t group_cols = shape.cols != 0 ? shape.cols : x.cols;
    for (int64_t col = 0; col < x.cols && x.rows > 0; col += strips_.back().width) {
      strips_.push_back(
          {col, std::min({kBlock, group_cols - col % group_cols, x.cols - col}), col / group_cols});
    }
  }

  [[nodiscard]] const std::vector<Strip>& strips() const { return strips_; }
  [[nodiscard]] int64_t across() const { return std::ssize(strips_); }
  [[nodiscard]] int64_t count() const { return ceil_div(x_.rows, kBlock) * across(); }
  [[nodiscard]] int64_t row(int64_t tile) const { return tile / across() * kBlock; }
  [[nodiscard]] const Strip& strip(int64_t tile) const { return strips_[tile % across()]; }
  [[nodiscard]] Floats values(int64_t tile) const {
    return internal::widen(x_.block(row(tile), strip(tile).col,
                                    std::min(kBlock, x_.rows - row(tile)), strip(tile).width));
  }

 private:
  MatrixView x_;
  std::vector<Strip> strips_;
};

int64_t groups_along(int64_t size, int64_t covered) {
  return covered == 0 ? 1 : ceil_div(size, covered);
}

int64_t group_at(int64_t index, int64_t covered) { return covered == 0 ? 0 : index / covered; }

/// Magnitudes are compared as their bits, which have the same order and put NaN above Inf. A
/// maximum of floats would leave a NaN's fate to Eigen's vector code and to OpenMP.
using MagnitudeBits = Eigen::Array<int32_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class Values>
auto magnitude_bits(const Values& values, const Convention& convention) {
  constexpr auto kInfBits = std::bit_cast<int32_t>(std::numeric_limits<float>::infinity());
  constexpr auto kNanBits = std::bit_cast<int32_t>(std::numeric_limits<float>::quiet_NaN());
  return values.abs().unaryExpr([of_nan = convention.keeps_nan ? kNanBits : 0](float magnitude) {
    const auto bits = std::bit_cast<int32_t>(magnitude);
    return bits > kInfBits ? of_nan : bits;
  });
}

/// The amax of each group of elements that share a scale, in the shape of the scales.
Floats group_amaxes(const Convention& convention, const MatrixView& x, GroupShape shape) {
  if (shape.rows < 0 || shape.cols < 0) throw std::invalid_argument("a group's side is negative");
  if (shape.rows == 0 && shape.cols == 0) return Floats::Constant(1, 1, amax_under(convention, x));

  const Tiles tiles(x, shape);
  MagnitudeBits by_strip(x.rows, tiles.across());
#pragma omp parallel for if (x.rows * x.cols > kParallelSize)
  for (int64_t tile = 0; tile < tiles.count(); ++tile) {
    const Floats values = tiles.values(tile);
    by_strip.col(tile % tiles.across()).segment(tiles.row(tile), values.rows()) =
        magnitude_bits(values, convention).rowwise().maxCoeff();
  }

  MagnitudeBits largest =
      MagnitudeBits::Zero(groups_along(x.rows, shape.rows), groups_along(x.cols, shape.cols));
  for (int64_t row = 0; row < x.rows; ++row) {
    for (int64_t strip = 0; strip < tiles.across(); ++strip) {
      int32_t& of_group = largest(group_at(row, shape.rows), tiles.strips()[strip].group);
      of_group = std::max(of_group, by_strip(row, strip));
    }
  }
  return largest.unaryExpr([](int32_t bits) { return std::bit_cast<float>(bits); });
}

Matrix as_f32(const Floats& values) {
  Matrix matrix(Type::f32, values.rows(), values.cols());
  internal::narrow(values, Overflow::ieee, matrix);
  return matrix;
}

/// `scales` has those of the first row of groups, then those of the second, and so on.
Matrix quantize_groups(const Convention& convention, const MatrixView& x, Type fp8,
                       GroupShape shape, const std::vector<GroupScale>& scales) {
  if (!is_fp8(fp8)) throw std::invalid_argument("the quantized type must be E4M3 or E5M2");
  const int64_t groups_across = groups_along(x.cols, shape.cols);
  const FP8Cast cast(convention, fp8);
  const Tiles tiles(x, shape);
  Matrix out(fp8, x.rows, x.cols);
  Eigen::Map<RowMajorMatrix<uint8_t>> codes(reinterpret_cast<uint8_t*>(out.data()), x.rows, x.cols);
#pragma omp parallel for if (x.rows * x.cols > kParallelSize)
  for (int64_t tile = 0; tile < tiles.count(); ++tile) {
    Floats values = tiles.values(tile);
    const int64_t row = tiles.row(tile);
    const Tiles::Strip& strip = tiles.strip(tile);
    for (int64_t i = 0; i < values.rows(); ++i) {
      scales[group_at(row + i, shape.rows) * groups_across + strip.group].apply_to(values.row(i));
    }
    codes.block(row, strip.col, values.rows(), values.cols()) = values.matrix().unaryExpr(cast);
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
  return GroupScale::from_amax({}, amax, {Type::f32, fp8, margin}).reported;
}

Matrix quantize(const MatrixView& x, Type fp8, float scale) {
  return quantize_under({}, x, fp8, scale);
}

Matrix quantize_under(const Convention& convention, const MatrixView& x, Type fp8, float scale) {
  return quantize_groups(convention, x, fp8, {}, {GroupScale::given(convention, scale)});
}

Quantized quantize_current(const MatrixView& x, Type fp8, Granularity granularity, int margin) {
  return quantize_current_under({}, x, fp8, granularity, margin);
}

Quantized quantize_current_under(const Convention& convention, const MatrixView& x, Type fp8,
                                 Granularity granularity, int margin) {
  constexpr std::array<GroupShape, 4> kShapes{{{}, {1, 0}, {1, kBlock}, {kBlock, kBlock}}};
  return quantize_groups_under(convention, x, fp8, kShapes.at(static_cast<size_t>(granularity)),
                               margin);
}

Matrix group_amaxes_under(const Convention& convention, const MatrixView& x, GroupShape shape) {
  return as_f32(group_amaxes(convention, x, shape));
}

Quantized quantize_groups_under(const Convention& convention, const MatrixView& x, Type fp8,
                                GroupShape shape, int margin) {
  Floats values = group_amaxes(convention, x, shape);
  std::vector<GroupScale> scales;
  scales.reserve(values.size());
  for (float& value : values.reshaped<Eigen::RowMajor>()) {
    value = scales.emplace_back(GroupScale::from_amax(convention, value, {x.type, fp8, margin}))
                .reported;
  }
  return {quantize_groups(convention, x, fp8, shape, scales), as_f32(values)};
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
