// The numbered steps are those of docs/error-bound.md.
#include "fp8check/reference/bound.h"

#include <cfloat>
#include <cmath>
#include <optional>

#include "factors.h"
#include "scheme.h"

namespace fp8check::reference {
namespace {

using internal::FactorRow;

/// Every product is a whole number of 2^-32, below 2^64 of them: too wide a range for a double.
__extension__ using Fixed = __int128;
constexpr int kFixedPoint = 32;
/// The fewest bits that any tensor core keeps.
constexpr int kWorstBits = 13;
constexpr double kRoundoff = 0x1p-24;
/// More than the rounding errors of the few double operations that any step here makes.
constexpr double kSlack = 0x1p-45;
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInf = std::numeric_limits<float>::infinity();

Fixed fixed_product(float a, float b) {
  return Fixed{static_cast<int64_t>(a * 0x1p16F)} * static_cast<int64_t>(b * 0x1p16F);
}

double to_double(Fixed value) { return static_cast<double>(value) * 0x1p-32; }

bool is_power_of_two(float value) {
  int exponent = 0;
  return std::abs(std::frexp(value, &exponent)) == 0.5F;
}

/// Some products of one output element, and the accumulator that they start from.
struct Terms {
  FactorRow a;
  FactorRow b;
  int64_t begin;
  int64_t end;
  float c;

  [[nodiscard]] Fixed product(int64_t k) const { return fixed_product(a[k].value, b[k].value); }

  /// The sum, if it is NaN or Inf: then no rounding and no order of additions can change it.
  [[nodiscard]] std::optional<double> special_sum() const {
    double sum = c;
    for (int64_t k = begin; k < end; ++k) sum += double{a[k].value} * b[k].value;
    return std::isfinite(sum) ? std::nullopt : std::optional(sum);
  }
};

struct Interval {
  double low;
  double high;

  [[nodiscard]] double magnitude() const { return std::max(std::abs(low), std::abs(high)); }
  [[nodiscard]] Interval widened(double margin) const { return {low - margin, high + margin}; }
  [[nodiscard]] Interval times(double factor) const {
    return {std::min(low * factor, high * factor), std::max(low * factor, high * factor)};
  }
};

/// Step 1: how far an exact partial sum can get from zero, in one direction.
class Reach {
 public:
  void add_block(Fixed this_way, Fixed other_way) {
    const Fixed net = std::max<Fixed>(this_way - other_way, 0);
    whole_blocks_ += net;
    const Fixed excess = this_way - net;
    second_excess_ = std::max(second_excess_, std::min(excess, first_excess_));
    first_excess_ = std::max(first_excess_, excess);
    all_terms_ += this_way;
  }

  [[nodiscard]] double exact() const {
    return to_double(whole_blocks_ + first_excess_ + second_excess_);
  }
  [[nodiscard]] double all_terms() const { return to_double(all_terms_); }

 private:
  Fixed whole_blocks_ = 0;
  Fixed first_excess_ = 0;
  Fixed second_excess_ = 0;
  Fixed all_terms_ = 0;
};

/// Step 2: the least and greatest error, while every exponent stays at or below `exponent`.
Interval error_at(const Terms& terms, int exponent) {
  const double quantum = std::ldexp(1.0, exponent - kWorstBits);
  const Fixed below_quantum =
      (Fixed{1} << std::clamp(exponent - kWorstBits + kFixedPoint, 0, 64)) - 1;
  Fixed down = 0;
  Fixed up = 0;
  for (int64_t k = terms.begin; k < terms.end; ++k) {
    const Fixed product = terms.product(k);
    (product > 0 ? down : up) += (product > 0 ? product : -product) & below_quantum;
  }
  if (down == 0 && up == 0 && std::fmod(terms.c, quantum) == 0) return {0, 0};

  const int64_t length = terms.end - terms.begin;
  const auto groups = static_cast<double>(2 * ceil_div(length, kInstructionK));
  const auto additions = static_cast<double>(length + 1);
  const double shared = (2 * groups + additions * 0x1p-11) * quantum;
  return {-to_double(down) - shared, to_double(up) + shared};
}

/// Steps 1 to 3: where an accumulator over finite terms can end.
Interval accumulator_bound(const Terms& terms) {
  Reach upward;
  Reach downward;
  Fixed sum = 0;
  int exponent = internal::exponent_in(Type::f32, terms.c);
  for (int64_t block = terms.begin; block < terms.end; block += kBlock) {
    Fixed positive = 0;
    Fixed negative = 0;
    for (int64_t k = block; k < std::min(block + kBlock, terms.end); ++k) {
      const Fixed product = terms.product(k);
      (product > 0 ? positive : negative) += product > 0 ? product : -product;
      if (product != 0) exponent = std::max(exponent, terms.a[k].exponent + terms.b[k].exponent);
    }
    upward.add_block(positive, negative);
    downward.add_block(negative, positive);
    sum += positive - negative;
  }

  const double c_up = std::max(terms.c, 0.0F);
  const double c_down = std::max(-terms.c, 0.0F);
  const double growth = std::exp(static_cast<double>(terms.end - terms.begin + 1) * kRoundoff);
  const double ceiling =
      std::max(upward.all_terms() + c_up, downward.all_terms() + c_down) * growth;
  const double exact_reach = std::max(upward.exact() + c_up, downward.exact() + c_down);
  if (exact_reach > 0) exponent = std::max(exponent, std::ilogb(exact_reach));

  // Step 3: the first exponent that its own errors cannot carry an accumulator past.
  for (;; ++exponent) {
    const Interval error = error_at(terms, exponent);
    const double reach = std::min(exact_reach + error.magnitude(), ceiling) * (1 + kSlack);
    if (reach >= std::ldexp(2.0, exponent)) continue;
    const double exact = to_double(sum) + terms.c;
    const Interval bound{exact + error.low, exact + error.high};
    return error.magnitude() == 0 ? bound : bound.widened((reach + error.magnitude()) * kSlack);
  }
}

/// Step 4: a sum of scaled accumulators and a bias, in any order of F32 operations.
class ScaledSum {
 public:
  void add(const Terms& terms, float scale_a, float scale_b) {
    const double scale = double{scale_a} * scale_b;
    const double a = std::abs(scale_a);
    const double b = std::abs(scale_b);
    // Scales that leave F32's range in one order may stay inside it in another.
    unbounded_ |= !std::isfinite(scale_a * scale_b);
    if (const auto special = terms.special_sum()) {
      special_ += *special * scale;
      unbounded_ |= scale != 0 && scale_a * scale_b == 0;
      return;
    }
    const Interval accumulator = accumulator_bound(terms);
    // Promotion every 32 or 64 scales a block's parts one by one, and they may cancel.
    double mass = std::abs(terms.c);
    for (int64_t k = terms.begin; k < terms.end; ++k) {
      mass += std::abs(double{terms.a[k].value} * terms.b[k].value);
    }
    const double largest = in_parts_ ? mass : accumulator.magnitude();
    unbounded_ |= largest * std::max(a, b) * (1 + 4 * kRoundoff) > FLT_MAX;

    const Interval scaled = accumulator.times(scale);
    sum_ = {sum_.low + scaled.low, sum_.high + scaled.high};
    mass_ += largest * std::abs(scale);
    underflow_ += 0x1p-147 * (1 + std::max({a, b, largest}));
    roundings_ += in_parts_ ? 4 : 0;

    // Step 4a: a kernel may scale the operands first, and so round every term.
    const double widest = max_of(Type::e5m2) * std::max({a, b, 1.0});
    const auto length = static_cast<double>(terms.end - terms.begin);
    unbounded_ |= widest > FLT_MAX;
    terms_ += length;
    mass_of_terms_ += mass * std::abs(scale);
    underflow_of_terms_ += 0x1p-148 * length * widest;

    exact_ &= accumulator.low == accumulator.high && is_power_of_two(scale_a) &&
              is_power_of_two(scale_b) && std::min(a, b) >= 0x1p-40;
    if (exact_) note_last_bits(terms, std::abs(scale));
  }

  [[nodiscard]] Bound plus(float bias) const {
    if (unbounded_ ||
        (std::max(mass_, mass_of_terms_) + std::abs(std::isfinite(bias) ? bias : 0)) * 1.001 >
            FLT_MAX) {
      return {-kInf, kInf, true};
    }
    if (const auto special = static_cast<float>(special_ + bias); !std::isfinite(special)) {
      return {special, special, std::isnan(special)};
    }
    if (exact_ && (!in_parts_ || mass_ < last_bit_ * 0x1p24)) {
      const float only = static_cast<float>(sum_.low) + bias;
      return {only, only, false};
    }
    const double relative = std::expm1(static_cast<double>(roundings_) * kRoundoff);
    const double term_by_term =
        (mass_of_terms_ + std::abs(bias)) * std::expm1((terms_ + 3) * kRoundoff) +
        underflow_of_terms_;
    const Interval scaled = sum_.widened(std::max(mass_ * relative + underflow_, term_by_term));
    const Interval result =
        Interval{scaled.low + bias, scaled.high + bias}.widened((mass_ + std::abs(bias)) * kSlack);
    return {static_cast<float>(result.low), static_cast<float>(result.high), false};
  }

  explicit ScaledSum(bool in_parts) : in_parts_(in_parts) {}

 private:
  /// Keeps the largest power of two that divides every scaled term.
  void note_last_bits(const Terms& terms, double scale) {
    Fixed bits = 0;
    for (int64_t k = terms.begin; k < terms.end; ++k) bits |= terms.product(k);
    if (bits != 0) last_bit_ = std::min(last_bit_, to_double(bits & -bits) * scale);
    exact_ &= terms.c == 0 || (!in_parts_ && std::abs(terms.c) >= 0x1p-32);
  }

  bool in_parts_;
  Interval sum_{0, 0};
  double mass_ = 0;
  double underflow_ = 0;
  int64_t roundings_ = 3;
  double terms_ = 0;
  double mass_of_terms_ = 0;
  double underflow_of_terms_ = 0;
  double special_ = 0;
  double last_bit_ = kInf;
  bool exact_ = true;
  bool unbounded_ = false;
};

/// Step 5: the cast never reorders two values, so it maps the ends to the ends.
Bound stored(const GemmProblem& problem, const Bound& result) {
  if (std::isnan(result.low)) return {kNan, kNan, true};
  const float low = decode(problem.out_type, internal::store(problem, result.low));
  const float high = decode(problem.out_type, internal::store(problem, result.high));
  const bool infinite_scale = is_fp8(problem.out_type) && std::isinf(problem.out_scale);
  if (std::isnan(low) || std::isnan(high) || infinite_scale) return {-kInf, kInf, true};
  return {std::min(low, high), std::max(low, high), result.may_be_nan};
}

}  // namespace

double exact_dot(const MatrixView& a, const MatrixView& b, int64_t row, int64_t col) {
  const Terms terms{{a, row}, {b, col}, 0, a.cols, 0};
  if (const auto special = terms.special_sum()) return *special;
  Fixed sum = 0;
  for (int64_t k = 0; k < a.cols; ++k) sum += terms.product(k);
  return to_double(sum);
}

std::vector<double> exact_product(const MatrixView& a, const MatrixView& b) {
  validate({.a = a, .b = b});
  std::vector<double> product(a.rows * b.rows);
#pragma omp parallel for
  for (int64_t i = 0; i < a.rows * b.rows; ++i) {
    product[i] = exact_dot(a, b, i / b.rows, i % b.rows);
  }
  return product;
}

Bound error_bound(const GemmProblem& problem, int64_t row, int64_t col) {
  const FactorRow a(problem.a, row);
  const FactorRow b(problem.b, col);
  const float c = problem.c ? (*problem.c)(row, col) : 0.0F;
  ScaledSum sum(problem.block_scales);
  if (problem.block_scales) {
    sum.add({a, b, 0, 0, c}, 1, 1);
    for (int64_t k = 0; k < problem.k(); k += problem.block_depth) {
      const int64_t block = k / problem.block_depth;
      sum.add({a, b, k, std::min(k + problem.block_depth, problem.k()), 0},
              problem.scale_a_at(row, block), problem.scale_b_at(col, block));
    }
  } else {
    sum.add({a, b, 0, problem.k(), c}, problem.scale_a_at(row), problem.scale_b_at(col));
  }
  return stored(problem, sum.plus(problem.bias_of_element(row, col)));
}

}  // namespace fp8check::reference
