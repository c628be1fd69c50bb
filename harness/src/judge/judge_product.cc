#include "judge/judge_product.h"

#include <fmt/core.h>

#include <cmath>

#include "fp8check/reference/bound.h"
#include "judge/closeness.h"
#include "judge/diagnose_product.h"
#include "judge/heartbeat.h"
#include "judge/product_habits.h"
#include "judge/search.h"

namespace fp8check::harness {
namespace {

using reference::Bound;

/// The bound is slow, so once this many elements have broken it the rest are left unchecked.
constexpr int64_t kEnoughOutside = 4096;
/// Nor are more terms than this bounded, of a result that is wrong already.
constexpr int64_t kTermsOfAWrongResult = 1 << 25;
constexpr size_t kBoundBand = 1 << 12;

struct Outside {
  Mismatches elements;
  bool stopped_early = false;
};

/// Indices, row-major. What an Arithmetic explains is honest, so only its rest is in doubt.
std::vector<int64_t> elements_in_doubt(const ProductResult& result,
                                       const std::optional<ArithmeticFit>& near,
                                       const Closeness& closeness) {
  const bool only_the_rest = near && near->rest.count() == std::ssize(near->rest.kept());
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < (only_the_rest ? near->rest.count() : result.elements()); ++i) {
    const int64_t index =
        only_the_rest ? near->rest.kept()[i].row * result.out.cols + near->rest.kept()[i].col : i;
    if (!closeness.is_inside[index]) indices.push_back(index);
  }
  return indices;
}

Outside outside_the_bound(const ProductResult& result, std::span<const int64_t> in_doubt,
                          bool is_wrong_already) {
  const reference::Type type = result.out.type;
  const int64_t rows = result.out.rows;
  const int64_t cols = result.out.cols;
  Outside outside{{type, rows, cols, result.batch}};
  std::vector<Bound> bounds(kBoundBand);
  for (int64_t first = 0; first < std::ssize(in_doubt); first += kBoundBand) {
    if (outside.elements.count() >= kEnoughOutside ||
        (is_wrong_already && first * result.problem.k() > kTermsOfAWrongResult)) {
      return {outside.elements, true};
    }
    report_progress("checking the proven bound", first, std::ssize(in_doubt));
    const auto band = in_doubt.subspan(first, std::min(kBoundBand, in_doubt.size() - first));
#pragma omp parallel for schedule(static, 16)
    for (size_t i = 0; i < band.size(); ++i) {
      const int64_t row = band[i] / cols;
      bounds[i] = error_bound(result.item(row / rows).problem, row % rows, band[i] % cols);
    }
    for (size_t i = 0; i < band.size(); ++i) {
      const int64_t row = band[i] / cols;
      const int64_t col = band[i] % cols;
      const uint32_t bits = result.out.bits(row, col);
      if (bounds[i].contains(decode(type, bits))) continue;
      outside.elements.add(
          {row, col, bits, encode(type, bounds[i].low), encode(type, bounds[i].high)});
    }
  }
  return outside;
}

/// For a result that no Arithmetic explains.
Judgement judge_by_error(const ProductResult& result) {
  Judgement judgement{Verdict::bounded, "", "No known arithmetic fits.\n"};
  const std::optional<ArithmeticFit> near = find_nearest_arithmetic(result);
  if (near) {
    judgement.arithmetic = name_of(near->arithmetic);
    judgement.detail =
        fmt::format("{} explains all but {} of {} elements:\n{}", judgement.arithmetic,
                    near->rest.count(), result.elements(), near->rest.describe("out"));
    judgement.maps = {near->rest.map("out")};
  }
  const Closeness closeness = measure_closeness(result);
  judgement.detail += closeness.text;
  const Outside outside =
      outside_the_bound(result, elements_in_doubt(result, near, closeness), !closeness.is_close);
  if (closeness.is_close && outside.elements.count() == 0) {
    judgement.detail += "Every element is inside the proven bound.\n";
    if (near && 20 * near->rest.count() < result.elements()) return judgement;
    const Diagnosis rounding = diagnose_rounding(result, closeness.far);
    if (rounding.conjecture.empty()) rounding.attach_to(judgement);
    return judgement;
  }

  judgement.verdict = Verdict::wrong;
  const bool by_distance = !closeness.is_close && closeness.far.count() > outside.elements.count();
  const Mismatches& wrong = by_distance ? closeness.far : outside.elements;
  if (by_distance) {
    judgement.detail += fmt::format("{} of {} elements are far from the exact product:\n{}",
                                    wrong.count(), result.elements(), wrong.describe("out"));
  }
  if (outside.elements.count() > 0) {
    const bool is_listed = by_distance || (near && near->rest.count() == wrong.count());
    judgement.detail +=
        fmt::format("{}{} of {} elements are outside the proven bound{}",
                    outside.stopped_early ? "At least " : "", outside.elements.count(),
                    result.elements(), is_listed ? ".\n" : ":\n" + wrong.describe("out"));
  }
  if (!near) judgement.maps = {wrong.map("out")};
  diagnose_product(result, wrong).attach_to(judgement);
  return judgement;
}

/// Whether its errors are those of rounding alone, as far as a corner tells.
bool has_a_close_corner(const ProductResult& result) {
  const Closeness closeness = measure_closeness(result.corner(16, 32));
  return closeness.is_close && closeness.far.count() == 0;
}

/// An Arithmetic that explains what `declared` does not. One that differs in a single part is the
/// likeliest, and an open order explains too much.
std::optional<Arithmetic> used_in_place_of(const Arithmetic& declared,
                                           const ProductResult& result) {
  constexpr int64_t kMostSlices = 16;
  std::vector others{declared, declared};
  others[0].promotion = declared.promotion == 0 ? reference::kBlock : 0;
  others[1].fused = !declared.fused;
  // The search might call a split of fast accumulation a promotion, which gives the same bits.
  if (!is_unordered(declared.reduction) && declared.rescaling == reference::Rescaling::none) {
    for (int64_t slices = 1; slices <= kMostSlices; ++slices) {
      if (slices != declared.slices) others.emplace_back(declared).slices = slices;
    }
  }
  for (const Arithmetic& other : others) {
    const bool applies =
        !result.problem.block_scales || takes_block_scales(other, result.problem.block_depth);
    if (applies && mismatches_under(result, other, 1).count() == 0) return other;
  }
  if (!has_a_close_corner(result)) return std::nullopt;
  return find_exact_arithmetic(
      result, [](const Arithmetic& other) { return !is_unordered(other.reduction); });
}

/// Whether `result` keeps much nearer to a sum that is rounded once than `narrow` does.
bool is_too_accurate_for(const Arithmetic& narrow, const ProductResult& result) {
  const std::optional<ArithmeticFit> once = find_nearest_arithmetic(result);
  if (!once) return false;
  double expected = 0;
  for (int64_t index = 0; index < result.batch; ++index) {
    const GemmProblem problem = result.item(index).problem;
    const reference::Matrix in_order = gemm(problem, narrow);
    expected +=
        static_cast<double>(mismatches_under({problem, in_order}, once->arithmetic).count());
  }
  const auto seen = static_cast<double>(once->rest.count());
  return seen < expected / 2 && expected - seen > 2 * std::sqrt(expected + seen);
}

/// The verdict alone, and quickly if it is wrong.
Verdict judge_hypothesis(const ProductResult& result, const Arithmetic* declared) {
  if (declared != nullptr) {
    return mismatches_under(result, *declared, 1).count() == 0 ? Verdict::exact : Verdict::wrong;
  }
  if (!has_a_close_corner(result)) return Verdict::wrong;
  return find_exact_arithmetic(result) ? Verdict::exact : judge_by_error(result).verdict;
}

/// For a kernel whose runs differ, which only atomics excuse.
Judgement judge_one_of_many(const ProductResult& result, const Arithmetic* declared) {
  const auto is_open = [](const Arithmetic& arithmetic) {
    return is_unordered(arithmetic.reduction);
  };
  const auto found = declared != nullptr ? *declared : find_exact_arithmetic(result, is_open);
  if (!found || !is_open(*found)) return {Verdict::wrong};
  return judge_declared(result, *found, Promotion::waived);
}

}  // namespace

bool fits_by_chance(const Arithmetic& found, const ProductResult& result) {
  if (found.reduction != reference::Reduction::atomic_narrow) return false;
  if (result.stands_alone && is_too_accurate_for(found, result)) return true;
  if (found.slices <= 4) return false;
  const Diagnosis fault =
      diagnose_rounding(result, {result.out.type, result.out.rows, result.out.cols});
  return fault && fault.conjecture.empty();
}

Judgement judge_declared(const ProductResult& result, const Arithmetic& declared,
                         Promotion promotion) {
  const Mismatches rest = mismatches_under(result, declared);
  if (rest.count() == 0) return judge_habits(result, declared, promotion);
  Judgement judgement{Verdict::wrong,
                      name_of(declared),
                      fmt::format("{} of {} elements differ from {}:\n{}", rest.count(),
                                  result.elements(), name_of(declared), rest.describe("out")),
                      {rest.map("out")}};
  const auto other = used_in_place_of(declared, result);
  (other ? diagnose_other_arithmetic(declared, *other, rest)
         : diagnose_product(result, rest, declared))
      .attach_to(judgement);
  return judgement;
}

Judgement judge_undeclared(const ProductResult& result, Promotion promotion) {
  const std::optional<Arithmetic> found = find_exact_arithmetic(result);
  return found && !fits_by_chance(*found, result) ? judge_habits(result, *found, promotion)
                                                  : judge_by_error(result);
}

Verdict glance_at(const ProductResult& result) {
  if (!has_a_close_corner(result)) return Verdict::wrong;
  return find_exact_arithmetic(result.corner(16, 32)) ? Verdict::exact : Verdict::bounded;
}

Judgement judge_product(const std::string& name, const GemmProblem& problem,
                        const CallResult& result, const Rules& rules) {
  const ProductResult whole{problem, result.outputs.at(name)};
  const int64_t step = whole.out.rows > 128 ? result.row_step : 1;
  const ProductResult sample =
      whole.select_rows(0, reference::ceil_div(whole.out.rows, step), step);
  const auto entry = rules.arithmetics.find(name);
  const Arithmetic* const declared = entry != rules.arithmetics.end() ? &entry->second : nullptr;
  if (result.purpose == Purpose::hypothesis) return {judge_hypothesis(sample, declared)};
  if (result.purpose == Purpose::one_of_many) return judge_one_of_many(sample, declared);

  Judgement judgement = declared != nullptr ? judge_declared(sample, *declared, rules.promotion)
                                            : judge_undeclared(sample, rules.promotion);
  if (!judgement.detail.empty() && name != "out") judgement.detail.insert(0, "In " + name + ", ");
  for (ErrorMap& map : judgement.maps) map.tensor = name;
  return judgement;
}

}  // namespace fp8check::harness
