#include "judge/product_habits.h"

#include <fmt/core.h>

#include <cmath>

#include "judge/search.h"

namespace fp8check::harness {
namespace {

using reference::Reduction;
using reference::Type;

/// So many changed elements are no coincidence.
constexpr int64_t kConvincing = 8;
/// A narrow accumulator that runs for longer is taken never to be promoted.
constexpr int64_t kLongestPromotion = 512;

/// An element that the habit changed, if the result shows the habit. `without` lacks it.
std::optional<std::string> effect_of(const ProductResult& result, const Arithmetic& arithmetic,
                                     const ArithmeticFilter& has_it, const Arithmetic& without) {
  if (!has_it(arithmetic)) return std::nullopt;
  const Mismatches changed = mismatches_under(result, without, kConvincing);
  if (changed.count() == 0 ||
      (changed.count() < kConvincing && find_exact_arithmetic(result, std::not_fn(has_it)))) {
    return std::nullopt;
  }
  const Type type = result.out.type;
  const auto worst = std::ranges::max(changed.kept(), {}, [&](const Mismatches::Element& e) {
    const float change = std::abs(decode(type, e.actual) - decode(type, e.expected));
    return std::isnan(change) ? std::numeric_limits<float>::infinity() : change;
  });
  return fmt::format("with K={}, element [{},{}] is {} and not {}", result.problem.k(), worst.row,
                     worst.col, decode(type, worst.actual), decode(type, worst.expected));
}

bool is_rounded_twice(Type out, const Arithmetic& arithmetic) {
  return bytes_of(out) == 2 &&
         (arithmetic.late_bias || arithmetic.reduction == Reduction::atomic_narrow);
}

bool is_never_promoted(int64_t k, const Arithmetic& arithmetic) {
  const reference::InstructionRule rule = rule_of(arithmetic.instruction);
  return rule.adder == reference::InstructionRule::Adder::groups && rule.keep_bits < 23 &&
         arithmetic.promotion == 0 && reference::ceil_div(k, arithmetic.slices) > kLongestPromotion;
}

/// What becomes of a sum whose terms all have one sign, which random data does not show.
std::string drift_under(reference::Instruction instruction) {
  constexpr int64_t kDepth = 8192;
  const reference::E4M3 a(0x1p-5F);
  const reference::E4M3 b(3.0F);
  const GemmProblem problem{.a = {Type::e4m3, &a, 1, kDepth, 0, 0},
                            .b = {Type::e4m3, &b, 1, kDepth, 0, 0}};
  return fmt::format("on that accumulator, {} products of 1/32 and 3 sum to {:.0f} and not {}",
                     kDepth, std::bit_cast<float>(gemm_element(problem, {instruction}, 0, 0)),
                     kDepth * a * b);
}

}  // namespace

Judgement judge_habits(const ProductResult& result, const Arithmetic& arithmetic,
                       Promotion promotion) {
  Judgement judgement{Verdict::exact, name_of(arithmetic)};
  judgement.order_is_open = is_unordered(arithmetic.reduction);

  Arithmetic once = arithmetic;
  once.late_bias.reset();
  if (once.reduction == Reduction::atomic_narrow) once.reduction = Reduction::atomic;
  if (const auto effect =
          effect_of(result, arithmetic, std::bind_front(is_rounded_twice, result.out.type), once)) {
    judgement.warnings.push_back(
        {arithmetic.late_bias
             ? "the output is rounded twice, before the bias is added and after"
             : "the output is rounded twice or more, as each slice of K is added to it",
         *effect});
  }

  Arithmetic saturating = arithmetic;
  saturating.saturates = true;
  if (const auto effect =
          effect_of(result, arithmetic, std::not_fn(&Arithmetic::saturates), saturating)) {
    judgement.warnings.push_back(
        {"the output overflows to NaN or Inf, and does not saturate", *effect});
  }

  if (promotion == Promotion::waived) return judgement;
  Arithmetic promoted = arithmetic;
  promoted.promotion = result.problem.block_depth;
  const auto effect = effect_of(result, arithmetic,
                                std::bind_front(is_never_promoted, result.problem.k()), promoted);
  if (!effect) return judgement;
  const std::string example = *effect + "; " + drift_under(arithmetic.instruction);
  if (promotion == Promotion::advised) {
    judgement.warnings.push_back({"the accumulator is never promoted", example});
    return judgement;
  }
  judgement.verdict = Verdict::wrong;
  judgement.fault = "never promoted";
  judgement.detail = fmt::format("It follows {}: {}.\n", judgement.arithmetic, example);
  judgement.diagnosis = "Its accumulator is never promoted, though it was passed fast=False.";
  return judgement;
}

}  // namespace fp8check::harness
