// A cause is a guess at what the kernel computed in place of the right thing. It is named only if
// it accounts for nearly all the error of nearly all of a sample of the wrong elements.
#include "judge/diagnose.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace fp8check::harness {
namespace {

using reference::kBlock;
using reference::Type;

constexpr int64_t kWitnesses = 32;

struct Witness {
  int64_t row;
  int64_t col;
  double actual;
  double right;  ///< Before it is rounded, where that is known.
  double step;   ///< From `actual` to the next value away from zero.
  double bias = 0;
};
using Witnesses = std::vector<Witness>;
using Guess = std::function<double(const Witness&)>;

/// Those of an even sample that are finite on both sides.
Witnesses witnesses_of(Type type, const Mismatches& wrong,
                       const std::function<double(const Mismatches::Element&)>& right) {
  Witnesses witnesses;
  const int64_t count = std::min(kWitnesses, std::ssize(wrong.kept()));
  for (int64_t i = 0; i < count; ++i) {
    const Mismatches::Element& e = wrong.kept()[i * std::ssize(wrong.kept()) / count];
    const double actual = decode(type, e.actual);
    const Witness witness{e.row, e.col, actual, right(e),
                          std::abs(decode(type, e.actual + 1) - actual)};
    if (std::isfinite(witness.step) && std::isfinite(witness.right)) witnesses.push_back(witness);
  }
  return witnesses;
}

template <class Items, class Holds>
bool nearly_all(const Items& items, Holds holds) {
  return !items.empty() && 10 * std::ranges::count_if(items, holds) >= 9 * std::ssize(items);
}

bool explains(const Witnesses& witnesses, const Guess& guess) {
  return nearly_all(witnesses, [&](const Witness& w) {
    const double guessed = guess(w);
    const double error = std::abs(w.actual - w.right);
    return std::abs(w.actual - guessed) <= std::min(0.02 * error + 0.5 * w.step, 0.7 * error);
  });
}

std::string unwritten(Type type, const Mismatches& wrong) {
  const reference::Format& format = format_of(type);
  const bool is_poison = nearly_all(wrong.kept(), [&](const Mismatches::Element& e) {
    return e.actual == (format.sign_bit() | format.nan_code()) ||
           (e.actual == format.max_code && !is_fp8(type));
  });
  return is_poison ? "The wrong elements were never written, unless the kernel computed the "
                     "poison's very bits."
                   : "";
}

std::string truncation(const Witnesses& witnesses) {
  const bool truncated = nearly_all(witnesses, [](const Witness& w) {
    const double short_by = std::abs(w.right) - std::abs(w.actual);
    return short_by > 0.4 * w.step && short_by <= w.step && w.actual * w.right >= 0;
  });
  return truncated ? "The wrong elements are a step nearer zero: truncation instead of rounding."
                   : "";
}

/// The causes that need no knowledge of the operation.
std::string plain_cause(const Witnesses& witnesses) {
  if (witnesses.empty()) return "";
  if (nearly_all(witnesses, [](const Witness& w) { return w.actual == 0; })) {
    return "The wrong elements are zero, as if never written.";
  }
  const Witness& largest = *std::ranges::max_element(
      witnesses, {}, [](const Witness& w) { return std::abs(w.right - w.bias); });
  const double factor = (largest.actual - largest.bias) / (largest.right - largest.bias);
  const Guess scaled = [&](const Witness& w) { return (w.right - w.bias) * factor + w.bias; };
  if (witnesses.size() < 3 || !explains(witnesses, scaled)) return "";
  return fmt::format("The wrong elements are off by a constant factor of {:.4g}.", factor);
}

/// Where the wrong elements are most of the last rows or columns, and no others.
std::string only_a_tail(const MatrixView& out, const Mismatches& wrong) {
  std::string text;
  for (const bool rows : {true, false}) {
    const auto place = rows ? &Mismatches::Element::row : &Mismatches::Element::col;
    const int64_t size = rows ? out.rows : out.cols;
    const int64_t first = std::ranges::min(wrong.kept(), {}, place).*place;
    int64_t tile = 1;
    while ((size - 1) / tile * tile > first) tile *= 2;
    const int64_t start = (size - 1) / tile * tile;
    const int64_t elements = (size - start) * (rows ? out.cols : out.rows);
    if (start == 0 || size < 4 || 4 * wrong.count() < std::min<int64_t>(elements, 4 * kBlock))
      continue;
    const char* const noun = rows ? "row" : "column";
    text += tile == 1 ? fmt::format(" Only a tail {} is wrong: the last one.", noun)
                      : fmt::format(" Only the tail {}s are wrong, from {} on.", noun, start);
  }
  // The last element alone is in both tails.
  if (text.empty() && wrong.count() == 1 && out.rows * out.cols > 1 &&
      wrong.kept()[0].row == out.rows - 1 && wrong.kept()[0].col == out.cols - 1) {
    return " Only the last element is wrong, in the tail row and column.";
  }
  return text;
}

std::string join(const std::string& cause, const std::string& place) {
  return cause.empty() && !place.empty() ? place.substr(1) : cause + place;
}

/// A product as some faulty kernel might compute it.
struct Variant {
  /// The scale for a row or column, and a block of K.
  using Scale = std::function<float(int64_t, int64_t)>;

  const GemmProblem& problem;
  int64_t k = problem.k();
  Scale scale_a = std::bind_front(&GemmProblem::scale_a_at, &problem);
  Scale scale_b = std::bind_front(&GemmProblem::scale_b_at, &problem);
  std::function<float(int64_t)> bias = std::bind_front(&GemmProblem::bias_at, &problem);

  [[nodiscard]] double out_scale() const {
    return is_fp8(problem.out_type) ? problem.out_scale : 1;
  }

  double operator()(const Witness& w) const {
    double sum = 0;
    for (int64_t first = 0; first < k; first += kBlock) {
      double part = 0;
      for (int64_t i = first; i < std::min(first + kBlock, k); ++i) {
        part += double{problem.a(w.row, i)} * problem.b(w.col, i);
      }
      const int64_t block = problem.block_scales ? first / kBlock : 0;
      sum += part * scale_a(w.row, block) * scale_b(w.col, block);
    }
    return (sum + bias(w.col)) * out_scale();
  }
};

std::string wrong_scale(const GemmProblem& problem, const Witnesses& witnesses, bool of_a) {
  const Variant right{problem};
  const Variant::Scale& own = of_a ? right.scale_a : right.scale_b;
  const char* const name = of_a ? "scale_a" : "scale_b";
  const auto fits = [&](const Variant::Scale& scale) {
    Variant variant{problem};
    (of_a ? variant.scale_a : variant.scale_b) = scale;
    return explains(witnesses, variant);
  };

  const int64_t size = of_a ? problem.m() : problem.n();
  const int64_t unit = problem.block_scales && !of_a ? kBlock : 1;
  const int64_t blocks = problem.block_scales ? reference::ceil_div(problem.k(), kBlock) : 1;
  using Move = std::function<int64_t(int64_t at, int64_t count)>;
  const std::array<Move, 6> moves{
      [](int64_t at, int64_t count) { return (at + 1) % count; },
      [](int64_t at, int64_t count) { return (at + count - 1) % count; },
      [](int64_t at, int64_t count) { return std::min(at + 1, count - 1); },
      [](int64_t at, int64_t /*count*/) { return std::max<int64_t>(at - 1, 0); },
      [](int64_t at, int64_t count) { return std::min(at ^ 1, count - 1); },
      [](int64_t /*at*/, int64_t /*count*/) { return 0; }};
  for (const Move& move : moves) {
    const int64_t count = reference::ceil_div(size, unit);
    if (fits([&](int64_t i, int64_t block) { return own(move(i / unit, count) * unit, block); })) {
      return fmt::format("It uses a neighbour's scale: {} of another {}.", name,
                         of_a       ? "row"
                         : unit > 1 ? "block of columns"
                                    : "column");
    }
    if (fits([&](int64_t i, int64_t block) { return own(i, move(block, blocks)); })) {
      return fmt::format("It uses a neighbour's scale: {} of another block of K.", name);
    }
  }
  const auto& given = of_a ? problem.scale_a : problem.scale_b;
  const char* const effect = given && given->rows * given->cols == 1 ? ", a constant factor" : "";
  if (fits([](int64_t, int64_t) { return 1; }))
    return fmt::format("It leaves out {}{}.", name, effect);
  if (fits([&](int64_t i, int64_t block) { return 1 / own(i, block); })) {
    return fmt::format("It divides by {} instead of multiplying{}.", name, effect);
  }
  return "";
}

std::string product_cause(const GemmProblem& problem, const Witnesses& witnesses) {
  if (std::string cause = truncation(witnesses); !cause.empty()) return cause;
  for (int64_t tile = 1; tile < problem.k() && tile <= 512; tile *= 2) {
    const int64_t end = (problem.k() - 1) / tile * tile;
    if (!explains(witnesses, Variant{problem, end})) continue;
    return fmt::format("Only the last K tile is missing: the sum stops at k={} of {}.", end,
                       problem.k());
  }
  if (explains(witnesses, Variant{.problem = problem, .bias = [](int64_t) { return 0; }})) {
    return "It leaves out the bias.";
  }
  for (const bool of_a : {true, false}) {
    if (std::string cause = wrong_scale(problem, witnesses, of_a); !cause.empty()) return cause;
  }
  // With no term at all, what is left is the bias. Which tile that is, other sizes must tell.
  return problem.k() <= kBlock && explains(witnesses, Variant{problem, 0}) ? ""
                                                                           : plain_cause(witnesses);
}

}  // namespace

std::string diagnose_product(const ProductResult& result, const Mismatches& wrong) {
  if (wrong.count() == 0 || result.batch > 1 || result.problem.c) return "";
  const Variant right{result.problem};
  Witnesses witnesses = witnesses_of(result.out.type, wrong, [&](const Mismatches::Element& e) {
    return right({e.row, e.col, 0, 0, 0});
  });
  for (Witness& w : witnesses) w.bias = right.bias(w.col) * right.out_scale();
  const std::string poison = unwritten(result.out.type, wrong);
  return join(poison.empty() ? product_cause(result.problem, witnesses) : poison,
              only_a_tail(result.out, wrong));
}

std::string diagnose_tensor(const MatrixView& actual, const Mismatches& wrong) {
  if (wrong.count() == 0) return "";
  const Type type = actual.type;
  const Witnesses witnesses = witnesses_of(
      type, wrong, [&](const Mismatches::Element& e) { return decode(type, e.expected); });
  std::string cause = unwritten(type, wrong);
  if (cause.empty()) cause = truncation(witnesses);
  if (cause.empty()) cause = plain_cause(witnesses);
  if (cause.empty() &&
      nearly_all(wrong.kept(), [&](const auto& e) { return is_nan(type, e.expected); })) {
    cause = "Each wrong element should be NaN, which a clamp or a maximum may have swallowed.";
  }
  return join(cause, only_a_tail(actual, wrong));
}

}  // namespace fp8check::harness
