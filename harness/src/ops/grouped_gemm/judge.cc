#include "ops/grouped_gemm/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "judge/closeness.h"
#include "judge/diagnose.h"
#include "judge/judge_product.h"
#include "judge/search.h"

namespace fp8check::harness {
namespace {

using Groups = std::span<const GroupResult>;

const GroupResult& largest_of(Groups groups) {
  return *std::ranges::max_element(groups, {},
                                   [](const GroupResult& group) { return group.product.out.rows; });
}

/// What fits the largest group may fit by chance, so each element of another that proves it wrong
/// must be explained by the next.
std::optional<Arithmetic> find_common_arithmetic(Groups groups, bool must_be_open) {
  constexpr int kMostTries = 24;
  std::vector<ProductResult> witnesses;
  const auto explains_the_witnesses = [&](const Arithmetic& candidate) {
    return (!must_be_open || is_unordered(candidate.reduction)) &&
           std::ranges::all_of(witnesses, [&](const ProductResult& w) {
             const auto totals = slice_totals(w.problem, candidate, 0, w.out.cols - 1);
             return match_totals(w.problem, candidate, totals, 0, w.out.cols - 1,
                                 w.out.bits(0, w.out.cols - 1), true) == reference::Match::yes;
           });
  };
  for (int attempt = 0; attempt < kMostTries; ++attempt) {
    const auto found = find_exact_arithmetic(largest_of(groups).product, explains_the_witnesses);
    if (!found) return std::nullopt;
    const size_t known = witnesses.size();
    for (const GroupResult& group : groups) {
      const Mismatches rest = mismatches_under(group.product, *found, 1);
      if (rest.count() == 0) continue;
      const Mismatches::Element e = rest.first().front();
      witnesses.push_back(group.product.select_rows(e.row, 1).corner(1, e.col + 1));
      // No other order of additions would mend that.
      if (!measure_closeness(witnesses.back()).is_close) return std::nullopt;
      break;
    }
    if (witnesses.size() == known) return found;
  }
  return std::nullopt;
}

/// The groups that an index is taken for: neighbours, the first, and those that have rows.
std::set<int64_t> likely_mistakes(Groups groups, int64_t own) {
  const auto has_rows = [](const GroupResult& group) { return group.product.out.rows > 0; };
  std::set<int64_t> others{0, std::ranges::count_if(groups.first(own), has_rows)};
  for (const int64_t step : {-1, 1}) {
    for (int64_t i = own + step; i >= 0 && i < std::ssize(groups); i += step) {
      if (i == own + step || has_rows(groups[i])) others.insert(i);
      if (has_rows(groups[i])) break;
    }
  }
  others.erase(own);
  return others;
}

/// Tests whether the first row that is far off has the weights or the scales of another group.
Diagnosis diagnose_wrong_group(Groups groups, int64_t own) {
  constexpr int64_t kColumnsForProof = 16;
  const ProductResult& product = groups[own].product;
  const Mismatches far = measure_closeness(product).far;
  if (far.count() == 0) return {};
  const int64_t row = far.first().front().row;
  const ProductResult wrong_row = product.select_rows(row, 1);
  if (glance_at(wrong_row) != Verdict::wrong) return {};
  for (const int64_t other : likely_mistakes(groups, own)) {
    const GemmProblem& theirs = groups[other].product.problem;
    for (const std::string_view taken : {"b and scale_b", "b", "scale_b"}) {
      ProductResult guess = wrong_row;
      if (taken != "scale_b") guess.problem.b = theirs.b;
      if (taken != "b") guess.problem.scale_b = theirs.scale_b;
      if (glance_at(guess) != Verdict::exact) continue;
      return {fmt::format("It takes the wrong group: row {} of group {} is computed with {} of "
                          "group {}.",
                          row, own, taken, other),
              product.out.cols >= kColumnsForProof ? "" : "the wrong group"};
    }
  }
  return {};
}

Judgement naming_the_group(Judgement judgement, Groups groups, int64_t index) {
  const GroupResult& group = groups[index];
  judgement.detail.insert(
      0, fmt::format("In group {} of {}, whose rows are {}:\n", index, groups.size(), group.rows));
  for (ErrorMap& map : judgement.maps) map.tensor = fmt::format("group {} of out", index);
  if (judgement.verdict != Verdict::wrong) return judgement;
  if (const Diagnosis found = diagnose_wrong_group(groups, index)) {
    found.attach_to(judgement);
  } else if (!judgement.diagnosis.empty()) {
    judgement.diagnosis.insert(0, fmt::format("In group {}: ", index));
  }
  return judgement;
}

/// The first wrong group's judgement or, failing that, the first bounded one's.
Judgement judge_each_group(Groups groups,
                           const std::function<Judgement(const ProductResult&)>& judge) {
  Judgement all;
  for (int64_t index = 0; index < std::ssize(groups); ++index) {
    if (groups[index].product.elements() == 0) continue;
    const Judgement one = judge(groups[index].product);
    if (one.verdict == Verdict::wrong) return naming_the_group(one, groups, index);
    if (all.verdict != Verdict::exact) continue;
    if (one.verdict == Verdict::bounded) {
      all = naming_the_group(one, groups, index);
    } else if (all.warnings.empty()) {
      all = one;
    }
  }
  return all;
}

}  // namespace

Judgement judge_groups(Groups groups, const std::optional<Arithmetic>& declared,
                       Promotion promotion, Purpose purpose) {
  const ProductResult& largest = largest_of(groups).product;
  if (largest.elements() == 0) return {};
  const auto looks_wrong = [](const GroupResult& group) {
    return group.product.elements() > 0 && glance_at(group.product) == Verdict::wrong;
  };
  if (purpose == Purpose::hypothesis && std::ranges::any_of(groups, looks_wrong)) {
    return {Verdict::wrong};
  }

  std::optional<Arithmetic> common = declared;
  if (!common) common = find_common_arithmetic(groups, purpose == Purpose::one_of_many);
  if (common && !declared && fits_by_chance(*common, largest)) common.reset();
  if (common) {
    // A habit has to be needed for the largest group; a small one may fit it by chance.
    return judge_each_group(groups, [&](const ProductResult& product) {
      if (&product == &largest || mismatches_under(product, *common, 1).count() > 0) {
        return judge_declared(product, *common, promotion);
      }
      return Judgement{.arithmetic = name_of(*common),
                       .order_is_open = is_unordered(common->reduction)};
    });
  }

  Judgement apart = judge_each_group(
      groups, [&](const ProductResult& product) { return judge_undeclared(product, promotion); });
  if (apart.verdict != Verdict::exact) return apart;
  const Arithmetic of_largest =
      reference::parse_arithmetic(judge_undeclared(largest, promotion).arithmetic);
  const Judgement odd_one = judge_each_group(groups, [&](const ProductResult& product) {
    return judge_declared(product, of_largest, Promotion::waived);
  });
  return {Verdict::bounded, "",
          "Each group is exact under some arithmetic, but none fits them all.\n" + odd_one.detail,
          odd_one.maps};
}

}  // namespace fp8check::harness
