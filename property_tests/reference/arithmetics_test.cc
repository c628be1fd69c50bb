// The parts of an Arithmetic beyond a plain walk along K, each against its rule written out.
#include <set>

#include "fp8check/reference/approximate.h"
#include "ops/registry.h"
#include "support/gemm_inputs.h"
#include "support/generators.h"

namespace fp8check::harness {
namespace {

using namespace reference;

Matrix filled(Type type, int64_t rows, int64_t cols, float value) {
  return Matrix::copy_of({type, std::array{encode(type, value)}.data(), rows, cols, 0, 0});
}

/// One element's unscaled sum over some runs of K, in their order.
float sum_over(const GemmProblem& problem, const char* name, int64_t row, int64_t col,
               const std::vector<int64_t>& starts, int64_t run) {
  Matrix a(problem.a.type, 1, run * std::ssize(starts));
  Matrix b = a;
  for (int64_t i = 0; i < a.cols(); ++i) {
    a.set_bits(0, i, problem.a.bits(row, starts[i / run] + i % run));
    b.set_bits(0, i, problem.b.bits(col, starts[i / run] + i % run));
  }
  return gemm({.a = a, .b = b}, parse_arithmetic(name))(0, 0);
}

TEST(Blackwell, KeepsTwentyFiveBitsOfEachTermInOneGroup) {
  // Beside 2^16, terms of 2^-9 are kept and those of 2^-10 are not. Four make a last bit of F32.
  for (const float small : {0x1p-3F, 0x1p-4F}) {
    Matrix a = filled(Type::e4m3, 1, 32, 0x1p-6F);
    Matrix b = filled(Type::e4m3, 1, 32, small);
    a.set(0, 31, 256);
    b.set(0, 31, 256);
    EXPECT_EQ(gemm({.a = a, .b = b}, {Instruction::blackwell})(0, 0),
              small == 0x1p-3F ? 65536 + 7 * 0x1p-7F : 65536);
  }
}

TEST(Blackwell, SumsMoreUnitsThanThirtyTwoBitsHold) {
  const Matrix a = filled(Type::e4m3, 1, 32, 1.875F);
  for (const float sign : {1.0F, -1.0F}) {
    const Matrix b = filled(Type::e4m3, 70, 32, sign * 1.875F);
    const Matrix c = filled(Type::f32, 1, 70, sign * 1.75F);
    for (const Simd simd : supported_simd()) {
      const Matrix out = gemm({.a = a, .b = b, .c = c}, {Instruction::blackwell}, simd);
      EXPECT_EQ(out(0, 0), sign * 114.25F);
      EXPECT_EQ(out(0, 69), sign * 114.25F);
    }
  }
}

TEST(SplitK, InterleavesTilesAndAddsInPairs) {
  const Case c = parse_case("gemm m=1 n=40 k=1280 out.type=f32 scales=one values=wide");
  const GemmInputs inputs(c);
  const GemmProblem problem = inputs.problem(c);
  const Matrix in_order = gemm(problem, parse_arithmetic("mma-ada/promote128/split5/interleave64"));
  const Matrix in_pairs =
      gemm(problem, parse_arithmetic("mma-ada/promote128/split5/interleave64/pairwise"));
  for (int64_t col = 0; col < 40; ++col) {
    std::vector<float> p;
    for (int64_t k = 0; k < 320; k += 64)
      p.push_back(
          sum_over(problem, "mma-ada/promote128", 0, col, {k, k + 320, k + 640, k + 960}, 64));
    EXPECT_EQ(in_order(0, col), p[0] + p[1] + p[2] + p[3] + p[4]);
    EXPECT_EQ(in_pairs(0, col), p[4] + (p[0] + p[3]) + p[1] + p[2]);
  }
}

TEST(SplitK, ThroughAtomicsGivesTheSumsOfAllOrdersAndNoOthers) {
  const Case c = parse_case("gemm m=1 n=24 k=640 out.type=bf16 scales=one");
  const GemmInputs inputs(c);
  const GemmProblem problem = inputs.problem(c);
  const Arithmetic atomics = parse_arithmetic("f32/fast/split5/atomic-narrow");
  for (int64_t col = 0; col < 24; ++col) {
    std::vector<float> totals = slice_totals(problem, atomics, 0, col);
    std::ranges::sort(totals);
    std::set<uint32_t> reached;
    do {
      BF16 sum;
      for (const float total : totals) sum = BF16(sum + BF16(total));
      reached.insert(sum.bits());
    } while (std::ranges::next_permutation(totals).found);
    for (uint32_t bits = *reached.begin() - 4; bits <= *reached.begin() + 40; ++bits) {
      EXPECT_EQ(match_totals(problem, atomics, totals, 0, col, bits, true),
                reached.contains(bits) ? Match::yes : Match::no);
    }
  }
}

TEST(Epilogue, MayAddTheBiasAfterTheCast) {
  // The sum is 257, a tie in BF16.
  const Matrix ones = filled(Type::e4m3, 1, 257, 1);
  const Matrix bias = filled(Type::bf16, 1, 1, 1);
  const GemmProblem problem{.a = ones, .b = ones, .bias = bias, .out_type = Type::bf16};
  EXPECT_EQ(gemm(problem, parse_arithmetic("wgmma/fast"))(0, 0), 258);
  EXPECT_EQ(gemm(problem, parse_arithmetic("wgmma/fast/late-bias"))(0, 0), 256);
}

TEST(Epilogue, MayAddCLast) {
  const Matrix ones = filled(Type::e4m3, 1, 32, 1);
  const Matrix c = filled(Type::f32, 1, 1, 65536);
  EXPECT_EQ(gemm({.a = ones, .b = ones, .c = c}, parse_arithmetic("wgmma/fast"))(0, 0), 65536);
  EXPECT_EQ(gemm({.a = ones, .b = ones, .c = c}, parse_arithmetic("wgmma/fast/c-last"))(0, 0),
            65568);
}

TEST(Epilogue, MayOverflowToNan) {
  const Matrix ones = filled(Type::e4m3, 1, 512, 1);
  const GemmProblem problem{.a = ones, .b = ones, .out_type = Type::e4m3};
  EXPECT_EQ(gemm(problem, parse_arithmetic("f32/fast"))(0, 0), 448);
  EXPECT_TRUE(std::isnan(gemm(problem, parse_arithmetic("f32/fast/no-saturation"))(0, 0)));
}

TEST(Rescaling, MultipliesOneSumByTheRatioOfConsecutiveScales) {
  const Case c = parse_case("gemm m=30 n=1 k=256 out.type=f32 scaling=block");
  const GemmInputs inputs(c);
  const GemmProblem problem = inputs.problem(c);
  for (const bool is_approximate : {false, true}) {
    const Matrix out = gemm(
        problem, parse_arithmetic(is_approximate ? "f32/fast/rescale-approx" : "f32/fast/rescale"));
    for (int64_t row = 0; row < 30; ++row) {
      const float first = problem.scale_a_at(row, 0) * problem.scale_b_at(0, 0);
      const float second = problem.scale_a_at(row, 1) * problem.scale_b_at(0, 1);
      float sum = sum_over(problem, "f32/fast", row, 0, {0}, 128) *
                  (is_approximate ? approximate_quotient(first, second) : first / second);
      for (int64_t k = 128; k < 256; ++k) sum += problem.a(row, k) * problem.b(0, k);
      EXPECT_EQ(out(row, 0), sum * second);
    }
  }
}

}  // namespace
}  // namespace fp8check::harness
