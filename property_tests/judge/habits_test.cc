// Results that are exact under an Arithmetic with a habit, or with an open order.
#include "judge/made_result.h"

namespace fp8check::harness {
namespace {

std::string warnings_of(const Judgement& judgement) {
  std::string text;
  for (const Warning& warning : judgement.warnings) text += warning.habit + ": " + warning.example;
  return judgement.verdict == Verdict::exact ? text : "not exact: " + judgement.detail;
}

std::string warnings_under(const std::string& settings, const char* arithmetic) {
  MadeResult made(settings);
  made.out = gemm(made.problem, parse_arithmetic(arithmetic));
  return warnings_of(made.judge());
}

TEST(ProductHabits, AreWarnings) {
  EXPECT_THAT(warnings_under("m=9 n=40 k=64 bias=bf16", "wgmma/fast/scale-a-b/unfused/late-bias"),
              HasSubstr("rounded twice, before the bias"));
  EXPECT_THAT(warnings_under("m=9 n=40 k=512", "wgmma/fast/split4/interleave64/atomic-narrow"),
              HasSubstr("rounded twice or more"));
  EXPECT_THAT(
      warnings_under("m=9 n=9 k=64 out.type=e4m3 values=saturating", "f32/fast/no-saturation"),
      testing::ContainsRegex("overflows to NaN.* is -?nan and not -?448"));
  EXPECT_THAT(warnings_under("m=9 n=40 k=1024 scaling=block", "wgmma/fast/rescale-approx"),
              HasSubstr("never promoted"));
}

TEST(ProductHabits, NeedAnEffect) {
  EXPECT_EQ(warnings_under("m=9 n=40 k=64", "wgmma/fast/late-bias"), "");
  EXPECT_EQ(warnings_under("m=9 n=40 k=4096 values=exact scales=pow2", "wgmma/fast"), "");
  EXPECT_EQ(warnings_under("m=9 n=40 k=4096", "mma-hopper/fast"), "");
}

TEST(ProductHabits, AreNotFoundByChanceInAFewElements) {
  for (int seed = 0; seed < 60; ++seed) {
    EXPECT_EQ(warnings_under("m=1 n=1 k=640 bias=bf16 seed=" + std::to_string(seed),
                             "wgmma/promote256/split2"),
              "");
  }
}

TEST(ProductHabits, NeverPromotedIsWrongWherePromotionWasAskedFor) {
  const reference::E4M3 a(1.0F / 32);
  const reference::E4M3 b(3.0F);
  const GemmProblem problem{.a = {Type::e4m3, &a, 2, 8192, 0, 0},
                            .b = {Type::e4m3, &b, 2, 8192, 0, 0}};
  const Matrix out = gemm(problem, parse_arithmetic("mma-ada/fast"));
  EXPECT_NEAR(out(0, 0), 683, 0.5);
  EXPECT_THAT(warnings_of(judge_undeclared({problem, out})),
              testing::ContainsRegex("never promoted.*is 68.* and not 768"));
  EXPECT_EQ(judge_undeclared({problem, out}, Promotion::required).verdict, Verdict::wrong);
  EXPECT_EQ(warnings_of(judge_undeclared({problem, out}, Promotion::waived)), "");
}

TEST(Atomics, MayAddEachElementInAnOrderOfItsOwn) {
  for (const char* name :
       {"mma-hopper/fast/split16/interleave64/atomic", "wgmma/fast/split8/atomic-narrow"}) {
    const Arithmetic used = parse_arithmetic(name);
    const bool is_narrow = used.reduction == reference::Reduction::atomic_narrow;
    MadeResult made(is_narrow ? "m=16 n=32 k=2048" : "m=16 n=32 k=2048 out.type=f32");
    Random random(1);
    made.fill([&](int64_t row, int64_t col) {
      std::vector<float> totals = slice_totals(made.problem, used, row, col);
      float sum = 0;
      for (int64_t left = used.slices; left > 0; --left) {
        std::swap(totals[left - 1], totals[random.between(0, left - 1)]);
        const float term =
            totals[left - 1] * (made.problem.scale_a_at(row) * made.problem.scale_b_at(col));
        sum = rounded_to(made.out.type(), sum + rounded_to(made.out.type(), term));
      }
      return sum;
    });
    EXPECT_EQ(made.judge().detail, "") << name;
    made.out.set(3, 4, made.out(3, 4) + made.out(0, 0));
    EXPECT_EQ(judge_declared(made.result(), used).verdict, Verdict::wrong) << name;
  }
}

}  // namespace
}  // namespace fp8check::harness
