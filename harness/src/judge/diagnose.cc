#include "judge/diagnose.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace fp8check::harness {
namespace {

using reference::Type;
using Element = Mismatches::Element;

template <class Holds>
bool nearly_all(const std::vector<Element>& elements, Holds holds) {
  return !elements.empty() &&
         10 * std::ranges::count_if(elements, holds) >= 9 * std::ssize(elements);
}

/// The causes that the expected bits alone can show.
Diagnosis plain_cause(Type type, const Mismatches& wrong) {
  if (nearly_all(wrong.kept(), [&](const Element& e) { return is_nan(type, e.expected); })) {
    return {"Each wrong element should be NaN, which a clamp or a maximum may have swallowed.",
            "NaN swallowed"};
  }
  std::vector<Element> finite = wrong.spread(32);
  std::erase_if(finite, [&](const Element& e) {
    return !std::isfinite(decode(type, e.actual + 1)) ||
           !std::isfinite(decode(type, e.expected + 1));
  });
  if (finite.size() < 3) return {};
  const auto is_a_step_short = [](const Element& e) { return e.actual + 1 == e.expected; };
  if (finite.size() >= 8 && type != Type::f32 && nearly_all(finite, is_a_step_short)) {
    return {"The wrong elements are a step nearer zero: truncation instead of rounding.",
            kTruncation};
  }
  // Zeros have many causes, and a factor is seldom one.
  if (nearly_all(finite, [&](const Element& e) { return decode(type, e.actual) == 0; })) return {};
  // Any one value is some factor away from another.
  std::set<uint32_t> rights;
  for (const Element& e : finite) rights.insert(e.expected);
  if (rights.size() < 3) return {};
  const Element largest = std::ranges::max(
      finite, {}, [&](const Element& e) { return std::abs(decode(type, e.expected)); });
  const double factor = double{decode(type, largest.actual)} / decode(type, largest.expected);
  const bool is_scaled = nearly_all(finite, [&](const Element& e) {
    const double actual = decode(type, e.actual);
    const double right = decode(type, e.expected);
    const double step = std::abs(decode(type, e.actual + 1) - actual);
    return std::abs(actual - right * factor) <=
           std::min(0.02 * std::abs(actual - right) + step / 2, 0.3 * std::abs(actual - right));
  });
  // Errors of a step or two are rounding's, whichever way they go.
  if (!is_scaled || std::abs(factor - 1) < std::ldexp(2.5, -format_of(type).fraction_bits))
    return {};
  return {fmt::format("The wrong elements are off by a constant factor of {:.4g}.", factor),
          "constant factor"};
}

/// Where the wrong elements are most of the last rows or columns, and no others.
Diagnosis only_a_tail(const reference::MatrixView& out, const Mismatches& wrong) {
  Diagnosis tail;
  // A few words, such as a state's, have no tiles.
  if (out.rows * out.cols < 16) return tail;
  for (const bool rows : {true, false}) {
    const auto place = rows ? &Element::row : &Element::col;
    const int64_t size = rows ? out.rows : out.cols;
    const int64_t first = std::ranges::min(wrong.kept(), {}, place).*place;
    int64_t tile = 1;
    while ((size - 1) / tile * tile > first) tile *= 2;
    const int64_t start = (size - 1) / tile * tile;
    const int64_t elements = (size - start) * (rows ? out.cols : out.rows);
    if (start == 0 || size < 4 || 4 * wrong.count() < std::min<int64_t>(elements, 512)) continue;
    const char* const noun = rows ? "row" : "column";
    tail.text += tile == 1 ? fmt::format(" Only a tail {} is wrong: the last one.", noun)
                           : fmt::format(" Only the tail {}s are wrong, from {} on.", noun, start);
    tail.conjecture += fmt::format(" {}s from {}", noun, start);
  }
  // The last element alone is in both tails.
  if (!tail && wrong.count() == 1 && out.rows * out.cols > 1 &&
      wrong.kept()[0].row == out.rows - 1 && wrong.kept()[0].col == out.cols - 1) {
    return {" Only the last element is wrong, in the tail row and column.", "last element"};
  }
  return tail;
}

}  // namespace

Diagnosis diagnose_unwritten(Type type, const Mismatches& wrong) {
  const reference::Format& format = format_of(type);
  const auto all_are = [&](uint32_t bits) {
    return nearly_all(wrong.kept(), [&](const Element& e) { return e.actual == bits; });
  };
  // Only the other poison can tell that the kernel did not compute these very bits.
  if (!all_are(format.sign_bit() | format.nan_code()) && !all_are(format.max_code)) return {};
  if (is_fp8(type) && all_are(format.max_code) && wrong.count() < 8) return {};
  return {
      "The wrong elements still hold their poison: they were never written, or never cleared "
      "before they were added to.",
      kUnwritten};
}

Diagnosis with_its_place(Diagnosis cause, const reference::MatrixView& out,
                         const Mismatches& wrong) {
  const Diagnosis tail = only_a_tail(out, wrong);
  if (!tail) return cause;
  if (!cause) return {tail.text.substr(1), tail.conjecture};
  // A few wrong elements may lie there by chance.
  if (wrong.count() >= 8) cause.text += tail.text;
  return cause;
}

Diagnosis diagnose_tensor(const reference::MatrixView& actual, const Mismatches& wrong) {
  if (wrong.count() == 0) return {};
  const Diagnosis unwritten = diagnose_unwritten(actual.type, wrong);
  return with_its_place(unwritten ? unwritten : plain_cause(actual.type, wrong), actual, wrong);
}

}  // namespace fp8check::harness
