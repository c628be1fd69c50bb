#include "judge/judge_product.h"

#include <fmt/core.h>

#include "fp8check/reference/bound.h"
#include "judge/diagnose.h"
#include "judge/heartbeat.h"
#include "judge/search.h"

namespace fp8check::harness {
namespace {

using reference::Bound;

/// The bound is slow, so once this many elements have broken it the rest are left unchecked.
constexpr int64_t kEnoughOutside = 4096;
constexpr int64_t kBoundBand = 1 << 12;

struct Outside {
  Mismatches elements;
  bool stopped_early = false;
};

Outside outside_the_bound(const ProductResult& result, const std::optional<Fit>& near) {
  const reference::Type type = result.out.type;
  const int64_t rows = result.out.rows;
  const int64_t cols = result.out.cols;
  // What an Arithmetic explains is inside the bound by its proof, so only the rest is in doubt.
  const bool only_the_rest = near && near->rest.count() == std::ssize(near->rest.kept());
  const int64_t in_doubt = only_the_rest ? near->rest.count() : result.elements();
  const auto place = [&](int64_t i) {
    if (!only_the_rest) return std::pair(i / cols, i % cols);
    return std::pair(near->rest.kept()[i].row, near->rest.kept()[i].col);
  };

  Outside outside{{type, rows, cols, result.batch}};
  std::vector<Bound> bounds(kBoundBand);
  for (int64_t first = 0; first < in_doubt; first += kBoundBand) {
    if (outside.elements.count() >= kEnoughOutside) return {outside.elements, true};
    heartbeat();
    const int64_t count = std::min(kBoundBand, in_doubt - first);
#pragma omp parallel for schedule(static, 16)
    for (int64_t i = 0; i < count; ++i) {
      const auto [row, col] = place(first + i);
      bounds[i] = error_bound(result.item(row / rows).problem, row % rows, col);
    }
    for (int64_t i = 0; i < count; ++i) {
      const auto [row, col] = place(first + i);
      const uint32_t bits = result.out.bits(row, col);
      if (bounds[i].contains(decode(type, bits))) continue;
      outside.elements.add(
          {row, col, bits, encode(type, bounds[i].low), encode(type, bounds[i].high)});
    }
  }
  return outside;
}

}  // namespace

Judgement judge_declared(const ProductResult& result, const Arithmetic& declared) {
  const Mismatches rest = mismatches_under(result, declared);
  if (rest.count() == 0) return {Verdict::exact, name_of(declared)};
  return {Verdict::wrong,
          name_of(declared),
          fmt::format("{} of {} elements differ from {}:\n{}", rest.count(), result.elements(),
                      name_of(declared), rest.describe("out")),
          {rest.map("out")},
          diagnose_product(result, rest)};
}

Judgement judge_undeclared(const ProductResult& result) {
  const std::optional<Fit> fit = find_arithmetic(result);
  if (fit && fit->rest.count() == 0) return {Verdict::exact, name_of(fit->arithmetic)};

  Judgement judgement{Verdict::bounded, "", "No known arithmetic fits.\n"};
  if (fit) {
    judgement.arithmetic = name_of(fit->arithmetic);
    judgement.detail =
        fmt::format("{} explains all but {} of {} elements:\n{}", judgement.arithmetic,
                    fit->rest.count(), result.elements(), fit->rest.describe("out"));
    judgement.maps = {fit->rest.map("out")};
  }
  const Outside outside = outside_the_bound(result, fit);
  if (outside.elements.count() == 0) {
    judgement.detail += "Every element is inside the proven bound.\n";
    return judgement;
  }
  judgement.verdict = Verdict::wrong;
  judgement.diagnosis = diagnose_product(result, outside.elements);
  if (!fit) judgement.maps = {outside.elements.map("out")};
  judgement.detail +=
      fmt::format("{}{} of {} elements are outside the proven bound:\n{}",
                  outside.stopped_early ? "At least " : "", outside.elements.count(),
                  result.elements(), outside.elements.describe("out"));
  return judgement;
}

Judgement judge_product(const std::string& name, const GemmProblem& problem,
                        const CallResult& result, const Rules& rules) {
  const ProductResult whole{problem, result.outputs.at(name)};
  const int64_t step = whole.out.rows > 128 ? result.row_step : 1;
  const ProductResult sample =
      whole.select_rows(0, reference::ceil_div(whole.out.rows, step), step);
  const auto declared = rules.arithmetics.find(name);
  Judgement judgement = declared != rules.arithmetics.end()
                            ? judge_declared(sample, declared->second)
                            : judge_undeclared(sample);
  if (!judgement.detail.empty() && name != "out") judgement.detail.insert(0, "In " + name + ", ");
  for (ErrorMap& map : judgement.maps) map.tensor = name;
  return judgement;
}

}  // namespace fp8check::harness
