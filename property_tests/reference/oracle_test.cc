// The models and the bound against a second opinion: dequantize, and multiply in F64 with Eigen.
// The oracle shares nothing with them but the last cast, which formats_test.cc checks.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "fp8check/reference/bound.h"
#include "fp8check/reference/eigen.h"

namespace fp8check::oracle {
namespace {

using Eigen::ArrayXXd;
using reference::Arithmetic;
using reference::Matrix;
using reference::Type;

enum class Scales : uint8_t { none, tensor, row, block };
/// All are finite. `positive` lies in [1, 2), so that every term counts.
enum class Values : uint8_t { integers, positive, narrow, wide };

struct Recipe {
  int64_t m;
  int64_t n;
  int64_t k;
  Type a_type;
  Type b_type;
  Type out_type;
  std::optional<Type> bias_type;
  Scales scales;
  Values values;
  bool power_of_two_scales;
  bool has_c;
  int64_t seed;
};

void showValue(const Recipe& r, std::ostream& out) {
  constexpr std::array kScales{"no", "tensor", "row", "block"};
  constexpr std::array kValues{"integer", "positive", "narrow", "wide"};
  out << r.m << "x" << r.n << "x" << r.k << ", " << name_of(r.a_type) << " by " << name_of(r.b_type)
      << " to " << name_of(r.out_type) << ", " << kValues.at(static_cast<size_t>(r.values))
      << " values, " << kScales.at(static_cast<size_t>(r.scales)) << " scales"
      << (r.power_of_two_scales ? " (powers of two)" : "") << ", "
      << (r.bias_type ? name_of(*r.bias_type) : "no") << " bias" << (r.has_c ? ", c" : "")
      << ", seed " << r.seed;
}

/// Any of `count` numbers or enumerators from zero, at any size.
template <class T>
rc::Gen<T> any_of(int count) {
  return rc::gen::cast<T>(rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, count)));
}

rc::Gen<Recipe> recipes(int64_t least_k, int64_t most_k) {
  const auto bias_types = rc::gen::map(any_of<int>(6), [](int choice) {
    return choice == 0 ? std::nullopt : std::optional(static_cast<Type>(choice - 1));
  });
  // N grows early, since only its second block of 128 has a scale of its own.
  const auto widths = rc::gen::scale(4, rc::gen::inRange<int64_t>(1, 300));
  return rc::gen::construct<Recipe>(
      rc::gen::inRange<int64_t>(1, 4), widths, rc::gen::inRange(least_k, most_k + 1),
      any_of<Type>(2), any_of<Type>(2), any_of<Type>(5), bias_types, any_of<Scales>(4),
      any_of<Values>(4), any_of<bool>(2), any_of<bool>(2), any_of<int64_t>(1 << 20));
}

/// Any that can apply `scales`, but for its instruction.
rc::Gen<Arithmetic> arithmetics(Scales scales) {
  const auto among = [](std::vector<int64_t> choices) {
    return rc::gen::elementOf(std::move(choices));
  };
  return rc::gen::construct<Arithmetic>(
      rc::gen::just(reference::Instruction::wgmma),
      scales == Scales::block ? among({32, 64, 128}) : among({0, 0, 32, 64, 96, 128, 256}),
      among({1, 1, 2, 3, 7}), any_of<reference::ScaleOrder>(3), any_of<bool>(2),
      among({128, 256, 512}), any_of<bool>(2));
}

/// A GEMM as real numbers, each of which its tensor's type holds exactly.
struct Reals {
  static constexpr float kBiasScale = 0.25;
  static constexpr float kOutScale = 0.3F;

  Recipe recipe;
  ArrayXXd a;
  ArrayXXd b;
  ArrayXXd scale_a;
  ArrayXXd scale_b;
  ArrayXXd bias;
  ArrayXXd c;
};

/// Values are built from a sign, a significand and an exponent, and not by the reference's decoder.
ArrayXXd draw(std::mt19937& random, int64_t rows, int64_t cols, Type fp8, Values values) {
  const int one = fp8 == Type::e4m3 ? 8 : 4;
  const int least_exponent = fp8 == Type::e4m3 ? -6 : -14;
  const double largest = fp8 == Type::e4m3 ? 448 : 57344;
  const auto between = [&](int low, int high) {
    return low + static_cast<int>(random() % (high - low + 1));
  };
  return ArrayXXd::NullaryExpr(rows, cols, [&]() -> double {
    if (values == Values::integers) return between(-2, 2);
    if (values == Values::positive) return between(one, 2 * one - 1) / static_cast<double>(one);
    const double significand = between(1 - 2 * one, 2 * one - 1) / static_cast<double>(one);
    const int exponent =
        values == Values::narrow ? between(-2, 1) : between(least_exponent, std::ilogb(largest));
    return std::clamp(std::ldexp(significand, exponent), -largest, largest);
  });
}

Reals reals_of(const Recipe& r) {
  std::mt19937 random(r.seed);
  const auto draw_scales = [&](int64_t rows, int64_t rows_in_a_block) -> ArrayXXd {
    const auto scale = [&] {
      const double fraction = r.power_of_two_scales ? 0 : std::ldexp(random() % (1 << 23), -23);
      return std::ldexp(1 + fraction, static_cast<int>(random() % 4) - 3);
    };
    if (r.scales == Scales::none) return ArrayXXd::Ones(1, 1);
    const bool blocks = r.scales == Scales::block;
    const int64_t count = blocks ? (rows + rows_in_a_block - 1) / rows_in_a_block : rows;
    return ArrayXXd::NullaryExpr(r.scales == Scales::tensor ? 1 : count,
                                 blocks ? (r.k + 127) / 128 : 1, scale);
  };
  // Every type holds these.
  const auto draw_addends = [&](bool present, int64_t rows, int64_t cols) -> ArrayXXd {
    if (!present) return ArrayXXd::Zero(rows, cols);
    return draw(random, rows, cols, Type::e5m2, Values::narrow);
  };
  return {r,
          draw(random, r.m, r.k, r.a_type, r.values),
          draw(random, r.n, r.k, r.b_type, r.values),
          draw_scales(r.m, 1),
          draw_scales(r.n, 128),
          draw_addends(r.bias_type.has_value(), r.n, 1),
          draw_addends(r.has_c, r.m, r.n)};
}

/// Each of `scales` repeated over the `height` x `width` elements that it covers.
ArrayXXd spread(const ArrayXXd& scales, int64_t height, int64_t width, int64_t rows, int64_t cols) {
  return ArrayXXd::NullaryExpr(rows, cols, [&](Eigen::Index row, Eigen::Index col) {
    return scales(row / height, col / width);
  });
}

/// The oracle. Its own error is 2^-29 of what the bound allows for F32 additions, and where the
/// bound allows nothing, F64 is exact too. So it must lie inside on all finite data.
ArrayXXd product_of(const Reals& x) {
  const Recipe& r = x.recipe;
  ArrayXXd a = x.a;
  ArrayXXd b = x.b;
  ArrayXXd c = x.c;
  if (r.scales == Scales::block) {
    a *= spread(x.scale_a, 1, 128, r.m, r.k);
    b *= spread(x.scale_b, 128, 128, r.n, r.k);
  } else {
    const Eigen::ArrayXd of_a = x.scale_a.replicate(r.m / x.scale_a.rows(), 1);
    const Eigen::ArrayXd of_b = x.scale_b.replicate(r.n / x.scale_b.rows(), 1);
    a.colwise() *= of_a;
    b.colwise() *= of_b;
    c = (c.colwise() * of_a).rowwise() * of_b.transpose();
  }
  const double bias_scale = r.bias_type && is_fp8(*r.bias_type) ? Reals::kBiasScale : 1;
  return (a.matrix().lazyProduct(b.matrix().transpose()).array() + c).rowwise() +
         bias_scale * x.bias.col(0).transpose();
}

Matrix stored_as(Type type, const ArrayXXd& values, float scale = 1) {
  Matrix matrix(type, values.rows(), values.cols());
  for (int64_t row = 0; row < values.rows(); ++row) {
    for (int64_t col = 0; col < values.cols(); ++col) {
      matrix.set(row, col, static_cast<float>(values(row, col)) * scale);
    }
  }
  return matrix;
}

Matrix oracle_output(const Reals& x) {
  const Type type = x.recipe.out_type;
  return stored_as(type, product_of(x), is_fp8(type) ? Reals::kOutScale : 1);
}

/// The same GEMM as the reference takes it, with the bound of each element.
class Subject {
 public:
  explicit Subject(const Reals& x)
      : a_(stored_as(x.recipe.a_type, x.a)),
        b_(stored_as(x.recipe.b_type, x.b)),
        scale_a_(stored_as(Type::f32, x.scale_a)),
        scale_b_(stored_as(Type::f32, x.scale_b)),
        bias_(stored_as(x.recipe.bias_type.value_or(Type::f32), x.bias)),
        c_(stored_as(Type::f32, x.c)),
        problem_{.a = a_,
                 .b = b_,
                 .block_scales = x.recipe.scales == Scales::block,
                 .bias_scale = Reals::kBiasScale,
                 .out_type = x.recipe.out_type,
                 .out_scale = Reals::kOutScale} {
    if (x.recipe.scales != Scales::none) {
      problem_.scale_a = scale_a_;
      problem_.scale_b = scale_b_;
    }
    if (x.recipe.bias_type) problem_.bias = bias_;
    if (x.recipe.has_c) problem_.c = c_;
    for (int64_t i = 0; i < problem_.m() * problem_.n(); ++i) {
      bounds_.push_back(error_bound(problem_, i / problem_.n(), i % problem_.n()));
    }
  }
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;

  [[nodiscard]] Matrix model(const Arithmetic& arithmetic) const {
    return gemm(problem_, arithmetic);
  }

  /// A bound that admits NaN claims nothing, and so holds nothing here.
  [[nodiscard]] int64_t count_outside(const Matrix& out) const {
    int64_t outside = 0;
    for (int64_t i = 0; i < std::ssize(bounds_); ++i) {
      const float value = out(i / out.cols(), i % out.cols());
      if (bounds_[i].may_be_nan || !bounds_[i].contains(value)) ++outside;
    }
    return outside;
  }

 private:
  Matrix a_;
  Matrix b_;
  Matrix scale_a_;
  Matrix scale_b_;
  Matrix bias_;
  Matrix c_;
  reference::GemmProblem problem_;
  std::vector<reference::Bound> bounds_;
};

RC_GTEST_PROP(Oracle, SharesTheBoundWithEveryArithmetic, ()) {
  const Reals reals = reals_of(*recipes(0, 1100));
  const Subject subject(reals);
  RC_ASSERT(subject.count_outside(oracle_output(reals)) == 0);

  Arithmetic arithmetic = *arithmetics(reals.recipe.scales);
  for (const reference::Instruction instruction : reference::kAllInstructions) {
    arithmetic.instruction = instruction;
    if (subject.count_outside(subject.model(arithmetic)) != 0) {
      RC_FAIL(name_of(arithmetic) + " is outside the bound that holds the oracle");
    }
  }
}

/// Short sums of positive terms in F32, where no fault can cancel or be rounded away.
Reals sensitive_reals() {
  Recipe recipe = *recipes(1, 64);
  recipe.values = Values::positive;
  recipe.out_type = Type::f32;
  recipe.has_c = false;
  return reals_of(recipe);
}

RC_GTEST_PROP(Oracle, LeavesTheBoundWithoutOneTerm, ()) {
  Reals reals = sensitive_reals();
  const Subject subject(reals);
  reals.a.col(*rc::gen::inRange<int64_t>(0, reals.recipe.k)).setZero();
  RC_ASSERT(subject.count_outside(oracle_output(reals)) == reals.recipe.m * reals.recipe.n);
}

RC_GTEST_PROP(Oracle, LeavesTheBoundWithAScaleThatIsOnePercentOff, (bool of_a)) {
  Reals reals = sensitive_reals();
  const Subject subject(reals);
  (of_a ? reals.scale_a : reals.scale_b) *= 1.01;
  RC_ASSERT(subject.count_outside(oracle_output(reals)) == reals.recipe.m * reals.recipe.n);
}

}  // namespace
}  // namespace fp8check::oracle
