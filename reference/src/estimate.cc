#include "fp8check/reference/estimate.h"

#include <cfloat>
#include <cmath>

#include "epilogue.h"
#include "scheme.h"

namespace fp8check::reference {
namespace {

using internal::Floats;
using internal::kTileCols;
using internal::kTileRows;
using Doubles = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
constexpr Bound kEmpty{1, 0, false};

/// Sums over the scaled terms of each element of a tile, `c` among them.
struct Moments {
  Doubles sum;
  Doubles mass;  ///< Of magnitudes, without `c`.
  Doubles squares;
};

/// The scales of `count` rows of an operand. One that could take a sum out of range becomes NaN.
template <class ScaleAt>
Eigen::VectorXd tame_scales(int64_t count, ScaleAt scale_at) {
  Eigen::VectorXd scales(count);
  for (int64_t i = 0; i < count; ++i) {
    const double scale = scale_at(i);
    scales[i] = std::abs(scale) >= 0x1p-40 && std::abs(scale) <= 0x1p40 ? scale : kUnknown;
  }
  return scales;
}

template <class Values>
Values times_transpose(const Values& a, const Values& b) {
  Values product(a.rows(), b.rows());
  product.matrix().noalias() = a.matrix() * b.matrix().transpose();
  return product;
}

Moments moments_of(const GemmProblem& problem, int64_t row, int64_t col, int64_t rows,
                   int64_t cols) {
  const auto scales_of = [&](int64_t block) -> Doubles {
    const auto of_a =
        tame_scales(rows, [&](int64_t i) { return problem.scale_a_at(row + i, block); });
    const auto of_b =
        tame_scales(cols, [&](int64_t j) { return problem.scale_b_at(col + j, block); });
    return of_a.lazyProduct(of_b.transpose());
  };
  Doubles scales = problem.block_scales ? Doubles::Ones(rows, cols) : scales_of(0);
  Doubles c = Doubles::Zero(rows, cols);
  if (problem.c) c = internal::widen(problem.c->block(row, col, rows, cols)).cast<double>();
  Moments moments{c * scales, Doubles::Zero(rows, cols), (c * scales).square()};
  for (int64_t k = 0; k < problem.k(); k += problem.block_depth) {
    const int64_t depth = std::min(problem.block_depth, problem.k() - k);
    const Floats a = internal::widen(problem.a.block(row, k, rows, depth));
    const Floats b = internal::widen(problem.b.block(col, k, cols, depth));
    if (problem.block_scales) scales = scales_of(k / problem.block_depth);
    moments.sum += times_transpose<Doubles>(a.cast<double>(), b.cast<double>()) * scales;
    moments.mass += times_transpose<Floats>(a.abs(), b.abs()).cast<double>() * scales.abs();
    moments.squares +=
        times_transpose<Floats>(a.square(), b.square()).cast<double>() * scales.square();
  }
  return moments;
}

/// Step 4a of the bound allows each term K roundings, unless the bound is one value. It is not if a
/// scale is no power of two, or if the coarsest arithmetic, which it holds unless the sum is
/// rescaled, misses that value.
Bound part_of_the_bound(const GemmProblem& problem, int64_t row, int64_t col, double sum,
                        double mass, float coarsest) {
  const auto rounds = [](float scale) {
    int exponent = 0;
    return std::abs(std::frexp(scale, &exponent)) != 0.5F;
  };
  const float bias = problem.bias_of_element(row, col);
  if (problem.k() == 0 || problem.c || !std::isnormal(problem.out_scale)) return kEmpty;
  const bool misses = !problem.block_scales && coarsest != static_cast<float>(sum) + bias;
  if (!misses && !rounds(problem.scale_a_at(row)) && !rounds(problem.scale_b_at(col)))
    return kEmpty;
  const double margin = 0.99 * static_cast<double>(problem.k()) * 0x1p-24 * mass;
  const auto stored = [&](double value) {
    return decode(problem.out_type, internal::store(problem, static_cast<float>(value + bias)));
  };
  const float one_end = stored(sum - margin);
  const float other_end = stored(sum + margin);
  return {std::min(one_end, other_end), std::max(one_end, other_end), false};
}

Estimate estimate_of(const GemmProblem& problem, int64_t row, int64_t col, double sum, double mass,
                     double squares, float coarsest) {
  const bool saturates = is_fp8(problem.out_type);
  const double factor = saturates ? problem.out_scale : 1;
  const double limit = max_of(problem.out_type);
  const double biased = sum + problem.bias_of_element(row, col);
  const double exact = saturates ? std::clamp(biased * factor, -limit, limit) : biased;
  const double stored = decode(problem.out_type, internal::store(problem, coarsest));
  const double size =
      std::sqrt(squares + sum * sum + (biased - sum) * (biased - sum)) * std::abs(factor);
  if (!std::isfinite(size) || !std::isfinite(stored) || mass + std::abs(biased) > FLT_MAX / 2) {
    return {exact, stored, kUnknown, kEmpty};
  }
  Bound surely = part_of_the_bound(problem, row, col, sum, mass, coarsest);
  if (!problem.block_scales && surely.low <= surely.high) {
    surely.low = std::min(surely.low, static_cast<float>(stored));
    surely.high = std::max(surely.high, static_cast<float>(stored));
  }
  return {exact, stored, size, surely};
}

}  // namespace

Arithmetic coarsest_arithmetic(const GemmProblem& problem) {
  return {.instruction = Instruction::mma_ada,
          .rescaling = problem.block_scales ? Rescaling::divide : Rescaling::none};
}

std::vector<Estimate> estimate(const GemmProblem& problem) {
  GemmProblem in_f32 = problem;
  in_f32.out_type = Type::f32;
  const Matrix coarsest = gemm(in_f32, coarsest_arithmetic(problem));

  std::vector<Estimate> estimates(problem.m() * problem.n());
  const int64_t across = ceil_div(problem.n(), kTileCols);
  const int64_t tiles = ceil_div(problem.m(), kTileRows) * across;
#pragma omp parallel for schedule(dynamic) if (tiles > 1)
  for (int64_t tile = 0; tile < tiles; ++tile) {
    const int64_t top = tile / across * kTileRows;
    const int64_t left = tile % across * kTileCols;
    const Moments moments = moments_of(problem, top, left, std::min(kTileRows, problem.m() - top),
                                       std::min(kTileCols, problem.n() - left));
    for (int64_t i = 0; i < moments.sum.rows(); ++i) {
      for (int64_t j = 0; j < moments.sum.cols(); ++j) {
        const int64_t row = top + i;
        const int64_t col = left + j;
        estimates[row * problem.n() + col] =
            estimate_of(problem, row, col, moments.sum(i, j), moments.mass(i, j),
                        moments.squares(i, j), coarsest(row, col));
      }
    }
  }
  return estimates;
}

}  // namespace fp8check::reference
