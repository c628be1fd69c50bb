#include "check/judge_gemm.h"

#include <fmt/core.h>

#include "check/search.h"
#include "fp8check/reference/bound.h"

namespace fp8check::harness {
namespace {

using reference::Bound;

/// The bound is slow, so once this many elements have broken it the rest are left unchecked.
constexpr int64_t kEnoughOutside = 4096;
constexpr int64_t kBoundBand = 1 << 14;

struct Outside {
  Mismatches elements;
  int64_t checked;
};

/// Elements that `near` explains are inside the bound by its proof, and are not checked again.
Outside outside_the_bound(const GemmResult& result, const std::optional<Fit>& near) {
  const reference::Type type = result.out.type;
  const int64_t rows = result.out.rows;
  const int64_t cols = result.out.cols;
  Outside outside{{type, rows, cols, result.batch}, result.elements()};
  const auto bound_at = [&](int64_t row, int64_t col) {
    return error_bound(result.item(row / rows).problem, row % rows, col);
  };
  const auto check = [&](int64_t row, int64_t col, const Bound& bound) {
    const uint32_t bits = result.out.bits(row, col);
    if (bound.contains(decode(type, bits))) return;
    outside.elements.add({row, col, bits, encode(type, bound.low), encode(type, bound.high)});
  };

  if (near && near->rest.count() == std::ssize(near->rest.first())) {
    for (const auto& e : near->rest.first()) check(e.row, e.col, bound_at(e.row, e.col));
    return outside;
  }
  std::vector<Bound> bounds(kBoundBand);
  for (int64_t first = 0; first < result.elements(); first += kBoundBand) {
    if (outside.elements.count() >= kEnoughOutside) return {outside.elements, first};
    const int64_t count = std::min(kBoundBand, result.elements() - first);
#pragma omp parallel for schedule(static, 64)
    for (int64_t i = 0; i < count; ++i)
      bounds[i] = bound_at((first + i) / cols, (first + i) % cols);
    for (int64_t i = 0; i < count; ++i) check((first + i) / cols, (first + i) % cols, bounds[i]);
  }
  return outside;
}

}  // namespace

Judgement judge_declared(const GemmResult& result, const Arithmetic& declared) {
  const Mismatches rest = mismatches_under(result, declared);
  if (rest.count() == 0) return {Verdict::exact, name_of(declared)};
  return {Verdict::wrong, name_of(declared),
          fmt::format("{} of {} elements differ from {}:\n{}", rest.count(), result.elements(),
                      name_of(declared), rest.describe("out"))};
}

Judgement judge_undeclared(const GemmResult& result) {
  const std::optional<Fit> fit = find_arithmetic(result);
  if (fit && fit->rest.count() == 0) return {Verdict::exact, name_of(fit->arithmetic)};

  Judgement judgement{Verdict::bounded, "", "No known arithmetic fits.\n"};
  if (fit) {
    judgement.arithmetic = name_of(fit->arithmetic);
    judgement.detail =
        fmt::format("{} explains all but {} of {} elements:\n{}", judgement.arithmetic,
                    fit->rest.count(), result.elements(), fit->rest.describe("out"));
  }
  const Outside outside = outside_the_bound(result, fit);
  if (outside.elements.count() == 0) {
    judgement.detail += "Every element is inside the proven bound.\n";
    return judgement;
  }
  judgement.verdict = Verdict::wrong;
  judgement.detail +=
      fmt::format("{} of {}{} elements are outside the proven bound:\n{}", outside.elements.count(),
                  outside.checked < result.elements() ? "the first " : "", outside.checked,
                  outside.elements.describe("out"));
  return judgement;
}

}  // namespace fp8check::harness
