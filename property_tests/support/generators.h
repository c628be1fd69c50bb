// The harness's generators and shrinker, as RapidCheck generators.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "fp8check/reference/arithmetic.h"
#include "model/generate.h"
#include "model/shrink.h"

namespace fp8check::harness {

inline void showValue(const Case& c, std::ostream& out) { out << to_text(c); }

inline rc::Gen<Case> cases_in(const Domain& domain, double max_work) {
  return [=](rc::Random random, int /*size*/) {
    return rc::shrinkable::shrinkRecur(
        generate(domain, Random(random.next()), max_work),
        [](const Case& c) { return rc::seq::fromContainer(simpler_cases(c)); });
  };
}

/// Small GEMMs, for properties of the reference: sides around its vectors and panels.
inline rc::Gen<Case> small_gemms() {
  const auto cut = [](Case& c, Random& /*random*/) {
    c.m %= 20;
    c.n %= 150;
    c.k %= 1200;
  };
  return cases_in({.row_edges = {4}, .col_edges = {8, 64, 128}, .k_edges = {32, 128}, .steer = cut},
                  3e7);
}

/// Any Arithmetic that can apply the case's scales.
inline reference::Arithmetic any_arithmetic(const Case& c, uint64_t seed) {
  using reference::ScaleOrder;
  Random random(seed);
  return {random.pick(reference::kAllInstructions),
          c.scaling == Scaling::block ? random.pick({32, 64, 128})
                                      : random.pick({0, 0, 32, 64, 128, 256}),
          random.pick({1, 1, 2, 3, 7}),
          random.pick({ScaleOrder::product, ScaleOrder::b_then_a, ScaleOrder::a_then_b}),
          random.percent(50),
          random.pick({128, 128, 512}),
          random.percent(20)};
}

}  // namespace fp8check::harness
