#include "fp8check/reference/bound.h"

#include "fp8check/reference/estimate.h"
#include "ops/registry.h"
#include "support/gemm_inputs.h"
#include "support/generators.h"

namespace fp8check::harness {
namespace {

using namespace reference;

TEST(ExactProduct, KeepsWhatADoubleWouldLose) {
  Matrix a(Type::e5m2, 1, 3);
  a.set(0, 0, 57344);
  a.set(0, 1, 0x1p-16F);
  a.set(0, 2, 57344);
  Matrix b = a;
  b.set(0, 2, -57344);
  EXPECT_EQ(exact_product(a, b), std::vector{0x1p-32});
}

RC_GTEST_PROP(Bound, HoldsEveryArithmetic, (uint64_t seed, bool with_c)) {
  const Case c = *small_gemms();
  const GemmInputs inputs(c);
  const Matrix start = scale_values(Pattern::of(c), Role::x, c[kM], c[kN]);
  GemmProblem problem = inputs.problem(c);
  if (with_c) problem.c = start;
  std::vector<Matrix> results;
  results.reserve(6);
  for (uint64_t i = 0; i < 6; ++i) results.push_back(gemm(problem, any_arithmetic(c, seed + i)));
  for (int64_t i = 0; i < c[kM] * c[kN]; ++i) {
    const Bound bound = error_bound(problem, i / c[kN], i % c[kN]);
    for (const Matrix& out : results) {
      const float value = out(i / c[kN], i % c[kN]);
      if (!bound.contains(value))
        RC_FAIL(rc::toString(std::tuple(i, value, bound.low, bound.high)));
    }
  }
}

RC_GTEST_PROP(Bound, IsOneValueForExactSums, ()) {
  Case c = *small_gemms();
  make_exact(c);
  const GemmInputs inputs(c);
  for (int64_t i = 0; i < c[kM] * c[kN]; i += 7) {
    const Bound bound = error_bound(inputs.problem(c), i / c[kN], i % c[kN]);
    RC_ASSERT(bound.low == bound.high);
  }
}

RC_GTEST_PROP(Bound, HoldsWhatAnEstimateIsSureOf, ()) {
  const Case c = *small_gemms();
  const GemmInputs inputs(c);
  const std::vector<Estimate> estimates = estimate(inputs.problem(c));
  for (int64_t i = 0; i < c[kM] * c[kN]; i += 3) {
    const Bound& surely = estimates[i].surely;
    const Bound bound = error_bound(inputs.problem(c), i / c[kN], i % c[kN]);
    if (surely.low <= surely.high)
      RC_ASSERT(bound.contains(surely.low) && bound.contains(surely.high));
  }
}

TEST(Bound, IsNearlyReachedWhenEveryTermIsTruncatedAway) {
  // Beside 256 * 256 the quantum is 8, and each later product is 7.5.
  Matrix a(Type::e4m3, 1, 1024);
  Matrix b = a;
  for (int k = 0; k < 1024; ++k) {
    a.set(0, k, k == 0 ? 256 : 7.5F);
    b.set(0, k, k == 0 ? 256 : 1);
  }
  const GemmProblem problem{.a = a, .b = b};
  const double exact = exact_dot(a, b, 0, 0);
  const double lost = exact - gemm(problem, {})(0, 0);
  const double allowed = exact - error_bound(problem, 0, 0).low;
  EXPECT_LE(lost, allowed);
  EXPECT_GT(lost, 0.85 * allowed);
}

TEST(Bound, IsNarrowOnOrdinaryData) {
  const Case c = parse_case("gemm m=8 n=8 k=128 out.type=f32 scales=one");
  const GemmInputs inputs(c);
  for (int i = 0; i < 64; ++i) {
    // The results are about 11 in size.
    const Bound bound = error_bound(inputs.problem(c), i / 8, i % 8);
    EXPECT_LT(bound.high - bound.low, 0.6);
  }
}

}  // namespace
}  // namespace fp8check::harness
