// What the numbers of one wrong product say, and what they do not.
#include "judge/made_result.h"

namespace fp8check::harness {
namespace {

/// Nothing unless the bits prove it.
std::string proven_cause(const MadeResult& made) {
  const Judgement judgement = made.judge();
  return judgement.conjecture.empty() ? judgement.diagnosis : "";
}

TEST(ProductDiagnosis, FindsABf16MatmulOfDequantizedOperands) {
  for (const char* settings : {"m=24 n=24 k=130", "m=16 n=16 k=2048 scaling=block",
                               "m=24 n=24 k=48 out.type=f32 scaling=row bias=bf16"}) {
    MadeResult made(settings);
    made.fill_with_dequantized(Type::bf16);
    EXPECT_THAT(proven_cause(made),
                HasSubstr("an extra rounding: the operands are dequantized to BF16"))
        << settings;
  }
}

TEST(ProductDiagnosis, FindsAResultThatPassedThroughBf16) {
  MadeResult made("m=24 n=24 k=200 out.type=f16");
  const Matrix right = MadeResult::in_f32(made.problem);
  made.fill([&](int64_t row, int64_t col) { return rounded_to(Type::bf16, right(row, col)); });
  EXPECT_THAT(proven_cause(made), HasSubstr("an extra rounding: the result passes through BF16"));
}

TEST(ProductDiagnosis, TellsTiesAwayFromTruncation) {
  MadeResult made("m=40 n=40 k=64 values=ties scales=one");
  const Matrix right = MadeResult::in_f32(made.problem);
  for (const uint32_t added : {0x8000, 0}) {
    made.fill([&](int64_t row, int64_t col) {
      return std::bit_cast<float>((right.bits(row, col) + added) & 0xFFFF0000);
    });
    EXPECT_THAT(proven_cause(made), HasSubstr(added != 0 ? "ties away from zero" : "truncation"));
  }
}

TEST(ProductDiagnosis, FindsFlushedSubnormals) {
  MadeResult made("m=24 n=24 k=64 values=subnormal out.type=f32");
  Matrices flushed = made.inputs.tensors;
  for (const char* name : {"a", "b"}) {
    for (int64_t i = 0; i < 24 * 64; ++i) {
      if ((flushed[name].bits(i / 64, i % 64) & 0x78) == 0) flushed[name].set(i / 64, i % 64, 0);
    }
  }
  made.fill(MadeResult::in_f32(gemm_problem(made.c, flushed)));
  EXPECT_THAT(proven_cause(made), HasSubstr("flushes subnormal operands"));
}

TEST(ProductDiagnosis, FindsAnAccumulatorThatKeepsAnotherTilesSum) {
  MadeResult made("m=128 n=192 k=96 out.type=f32");
  const Matrix right = MadeResult::in_f32(made.problem);
  made.fill([&](int64_t row, int64_t col) {
    return right(row, col) + (row >= 64 && col >= 64 ? right(row - 64, col - 64) : 0);
  });
  EXPECT_THAT(proven_cause(made),
              HasSubstr("stale accumulator: [64,64] also holds the sum of [0,0]"));
}

TEST(ProductDiagnosis, FindsAStaleAccumulatorThatWasScaledInPlace) {
  for (const Type kept_in : {Type::f32, Type::bf16}) {
    MadeResult made("m=48 n=64 k=96 scaling=row bias=bf16");
    const Matrix right = MadeResult::in_f32(made.problem);
    made.fill([&](int64_t row, int64_t col) {
      const float left_over = row < 32 ? 0 : rounded_to(kept_in, right(row - 32, col));
      return right(row, col) +
             left_over * made.problem.scale_a_at(row) * made.problem.scale_b_at(col);
    });
    EXPECT_THAT(made.judge().diagnosis,
                HasSubstr("stale accumulator: [32,0] also holds the sum of [0,0]"));
  }
}

TEST(ProductDiagnosis, FindsAnAccumulatorThatPromotionDoesNotReset) {
  MadeResult made("m=16 n=16 k=256 out.type=f32");
  GemmProblem first_block = made.problem;
  first_block.a.cols = first_block.b.cols = 128;
  const Matrix right = MadeResult::in_f32(made.problem);
  const Matrix again = MadeResult::in_f32(first_block);
  made.fill([&](int64_t row, int64_t col) { return right(row, col) + again(row, col); });
  EXPECT_THAT(proven_cause(made), HasSubstr("not reset after each 128 values"));
}

TEST(ProductDiagnosis, FindsTheWrongTilesOperands) {
  MadeResult made("m=64 n=96 k=96 scaling=row");
  GemmProblem unscaled = made.problem;
  unscaled.scale_a = unscaled.scale_b = std::nullopt;
  const Matrix sums = MadeResult::in_f32(unscaled);
  made.fill([&](int64_t row, int64_t col) {
    return sums(row, col >= 64 ? col - 32 : col) * made.problem.scale_a_at(row) *
           made.problem.scale_b_at(col);
  });
  EXPECT_THAT(made.judge().diagnosis,
              HasSubstr("wrong tile's operands: [0,64] has the sum of [0,32]"));
}

TEST(ProductDiagnosis, NamesTheArithmeticThatWasUsedInPlaceOfTheDeclaredOne) {
  MadeResult made("m=16 n=16 k=512 out.type=f32");
  made.out = gemm(made.problem, parse_arithmetic("wgmma/fast"));
  EXPECT_THAT(judge_declared(made.result(), parse_arithmetic("wgmma/promote128")).diagnosis,
              HasSubstr("wgmma/fast, so its accumulator is never promoted"));
}

TEST(ProductDiagnosis, SaysNothingOfNoise) {
  for (int seed = 0; seed < 40; ++seed) {
    MadeResult made("m=" + std::to_string(1 + seed % 3) +
                    " n=3 k=70 scaling=row bias=bf16 seed=" + std::to_string(seed));
    const Matrix right = MadeResult::in_f32(made.problem);
    Random random(seed);
    made.fill(
        [&](int64_t row, int64_t col) { return right(row, col) * (1 + 0.3F * random.normal()); });
    EXPECT_EQ(made.judge().diagnosis, "") << seed;
  }
}

}  // namespace
}  // namespace fp8check::harness
