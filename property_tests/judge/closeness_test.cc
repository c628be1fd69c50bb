// `bounded` means close.
#include "judge/closeness.h"

#include "judge/made_result.h"
#include "support/generators.h"

namespace fp8check::harness {
namespace {

void expect_not_close(const MadeResult& made, const char* diagnosis) {
  const Judgement judgement = made.judge();
  EXPECT_EQ(judgement.verdict, Verdict::wrong);
  EXPECT_THAT(judgement.detail, HasSubstr("That is not close"));
  EXPECT_THAT(judgement.diagnosis, HasSubstr(diagnosis));
}

TEST(Closeness, RefusesZerosAtAModelsDepth) {
  expect_not_close(MadeResult("m=2 n=4 k=28672"), "no product at all");
  EXPECT_FALSE(measure_closeness(MadeResult("m=1 n=1 k=28672 seed=1").result()).is_close);
}

TEST(Closeness, RefusesHalfOfK) {
  MadeResult made("m=4 n=4 k=14336");
  GemmProblem half = made.problem;
  half.a.cols = half.b.cols = 7168;
  made.fill(MadeResult::in_f32(half));
  expect_not_close(made, "stops at k=7168 of 14336");
}

TEST(Closeness, RefusesATenthTooMuch) {
  MadeResult made("m=8 n=8 k=4096");
  const Matrix right = MadeResult::in_f32(made.problem);
  made.fill([&](int64_t row, int64_t col) { return 1.1F * right(row, col); });
  expect_not_close(made, "constant factor of 1.1");
}

TEST(Closeness, RefusesOneTileThatTheWholeWouldHide) {
  MadeResult made("m=128 n=128 k=4096 out.type=f32");
  const Matrix right = MadeResult::in_f32(made.problem);
  made.fill([&](int64_t row, int64_t col) {
    return (row / 16 == 2 && col / 16 == 5 ? 1.03F : 1.0F) * right(row, col);
  });
  const Closeness closeness = measure_closeness(made.result());
  EXPECT_FALSE(closeness.is_close);
  EXPECT_THAT(closeness.text, HasSubstr("tile, at [32,80]"));
}

TEST(Closeness, PrintsTheErrorAndItsYardstick) {
  MadeResult made("m=20 n=20 k=512 out.type=f32");
  made.fill_with_dequantized();
  const Judgement judgement = made.judge();
  EXPECT_EQ(judgement.verdict, Verdict::bounded);
  EXPECT_THAT(judgement.detail,
              testing::ContainsRegex("error is [0-9.]+e-07 against a yardstick of 0.000[1-9]"));
  EXPECT_EQ(judgement.diagnosis, "");
}

RC_GTEST_PROP(Closeness, AcceptsEveryArithmeticThatRoundsOnce, (uint64_t seed)) {
  MadeResult made(*small_gemms());
  Arithmetic unusual = unusual_arithmetic(made.c, seed);
  unusual.late_bias.reset();
  if (unusual.reduction == reference::Reduction::atomic_narrow)
    unusual.reduction = reference::Reduction::atomic;
  for (const Arithmetic& arithmetic : {any_arithmetic(made.c, seed), unusual}) {
    made.out = gemm(made.problem, arithmetic);
    const Closeness closeness = measure_closeness(made.result());
    if (!closeness.is_close) RC_FAIL(name_of(arithmetic) + ": " + closeness.text);
  }
}

RC_GTEST_PROP(Closeness, AcceptsOperandsThatAreScaledFirst, ()) {
  MadeResult made(*small_gemms());
  made.fill_with_dequantized();
  const Closeness closeness = measure_closeness(made.result());
  if (!closeness.is_close) RC_FAIL(closeness.text);
}

}  // namespace
}  // namespace fp8check::harness
