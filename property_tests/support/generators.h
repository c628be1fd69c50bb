// The harness's generators and shrinker, as RapidCheck generators.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "fp8check/reference/arithmetic.h"
#include "model/shrink.h"
#include "ops/gemm/gemm.h"

namespace fp8check::harness {

inline void showValue(const Case& c, std::ostream& out) { out << to_text(c); }

inline rc::Gen<Case> cases_of(const Subject& subject, double max_work) {
  return [=](rc::Random random, int /*size*/) {
    return rc::shrinkable::shrinkRecur(
        subject.generate(Random(random.next()), max_work),
        [](const Case& c) { return rc::seq::fromContainer(simpler_cases(c)); });
  };
}

/// Small GEMMs, for properties of the reference: sides around its vectors and panels.
inline rc::Gen<Case> small_gemms() {
  const auto cut = [](Case& c, Random& /*random*/) {
    c.set(kM, c[kM] % 20);
    c.set(kN, c[kN] % 150);
    c.set(kK, c[kK] % 1200);
  };
  const Edges edges{{"m", {4}}, {"n", {8, 64, 128}}, {"k", {32, 128}}};
  return cases_of({"small", "", &gemm_operation(), {}, {edges, cut}}, 3e7);
}

/// Any Arithmetic that can apply the case's scales.
inline reference::Arithmetic any_arithmetic(const Case& c, uint64_t seed) {
  using reference::ScaleOrder;
  Random random(seed);
  return {random.pick(reference::kAllInstructions),
          c[kScaling] == Scaling::block ? random.pick({32, 64, 128})
                                        : random.pick({0, 0, 32, 64, 128, 256}),
          random.pick({1, 1, 2, 3, 7}),
          random.pick({ScaleOrder::product, ScaleOrder::b_then_a, ScaleOrder::a_then_b}),
          random.percent(50),
          random.pick({128, 128, 512}),
          random.percent(20)};
}

/// One with the parts that `any_arithmetic` lacks, as far as a search tries them together.
inline reference::Arithmetic unusual_arithmetic(const Case& c, uint64_t seed) {
  using enum reference::Reduction;
  using reference::Rescaling;
  Random random(seed);
  const bool in_blocks = c[kScaling] == Scaling::block;
  reference::Arithmetic arithmetic = any_arithmetic(c, random.next());
  arithmetic.instruction = random.pick(reference::kInstructions);
  arithmetic.keeps_minus_zero = false;
  arithmetic.slice_unit = reference::kBlock;
  arithmetic.saturates = random.percent(50);
  if (random.percent(30)) arithmetic.late_bias = Type::f32;
  if (in_blocks && random.percent(40)) {
    arithmetic.rescaling = random.pick({Rescaling::divide, Rescaling::approximate});
    arithmetic.promotion = random.pick({0, 128});
    arithmetic.slices = 1;
    return arithmetic;
  }
  const int tile = random.pick({32, 64, 128});
  (random.percent(50) ? arithmetic.interleave : arithmetic.slice_unit) = tile;
  arithmetic.slices = random.pick({2, 3, 4, 8});
  arithmetic.promotion = in_blocks ? tile : random.pick({0, tile, 128});
  arithmetic.reduction = random.pick({in_order, pairwise, any_order, atomic, atomic_narrow});
  return arithmetic;
}

}  // namespace fp8check::harness
