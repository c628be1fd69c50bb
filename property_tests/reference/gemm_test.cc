// The scalar models against worked examples and recorded GPUs, and the fast ones against those.
#include <sys/resource.h>

#include "ops/registry.h"
#include "support/gemm_inputs.h"
#include "support/generators.h"

namespace fp8check::harness {
namespace {

using namespace reference;

Matrix row_of(Type type, const std::vector<float>& values) {
  Matrix row(type, 1, std::ssize(values));
  for (int64_t k = 0; k < row.cols(); ++k) row.set(0, k, values[k]);
  return row;
}

float dot(Instruction instruction, const std::vector<float>& a, const std::vector<float>& b,
          float c = 0) {
  return dot_accumulate(rule_of(instruction), row_of(Type::e4m3, a), row_of(Type::e4m3, b), c);
}

TEST(GroupRule, TruncatesTermsThirteenBitsBelowTheLargest) {
  EXPECT_EQ(dot(Instruction::wgmma, {128, 1}, {64, 1}), 8193);
  EXPECT_EQ(dot(Instruction::wgmma, {128, 1.5}, {128, 1}), 16384);
  EXPECT_EQ(dot(Instruction::wgmma, {128, -1.5}, {128, 1}), 16384);
  EXPECT_EQ(dot(Instruction::mma_hopper, {128, 1.5}, {128, 1}), 16385.5);
}

TEST(GroupRule, DoesNotRenormaliseProducts) {
  // 96 * 96 is above 2^13 and has the exponent 12, so a half is still kept when it cancels.
  EXPECT_EQ(dot(Instruction::wgmma, {96, -96, 0.5}, {96, 96, 1}), 0.5);
}

TEST(GroupRule, AdaSumsEachHalfOnItsOwn) {
  std::vector<float> a(32, 0);
  a[0] = a[1] = 1;
  a[16] = 128;
  EXPECT_EQ(dot(Instruction::mma_ada, a, a), 16386);
  EXPECT_EQ(dot(Instruction::wgmma, a, a), 16384);
}

TEST(RecordedVectors, EqualTheScalarModels) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator("property_tests/vectors")) {
    const std::string name = entry.path().filename();
    if (!name.starts_with("sm90_")) continue;
    ++files;
    const Arithmetic model{name.starts_with("sm90_wgmma") ? Instruction::wgmma
                                                          : Instruction::mma_hopper};
    const ResultFile file = read_result_file(entry.path());
    const int64_t cols = file.result.out.cols;
    const int64_t rows = file.result.out.rows;
    for (int64_t i = 0; i < file.result.elements(); ++i) {
      const ProductResult item = file.result.item(i / cols / rows);
      const int64_t row = i / cols % rows;
      ASSERT_EQ(gemm_element(item.problem, model, row, i % cols), item.out.bits(row, i % cols))
          << name << ", output " << i;
    }
  }
  EXPECT_EQ(files, 8);
}

RC_GTEST_PROP(FastModel, EqualsTheScalarOneOnAnyBits, (uint64_t seed)) {
  Random random(seed);
  const int64_t k = random.between(0, kInstructionK);
  Matrix a(random.pick({Type::e4m3, Type::e5m2}), random.between(1, 270), k);
  Matrix b(random.pick({Type::e4m3, Type::e5m2}), random.between(1, 70), k);
  const int zeros = random.pick({0, 50, 97});
  for (Matrix* operand : {&a, &b}) {
    for (int64_t i = 0; i < operand->rows() * k; ++i) {
      operand->set_bits(i / k, i % k, random.next() & (random.percent(zeros) ? 0x80 : 0xFF));
    }
  }
  std::vector<float> c(a.rows() * b.rows());
  for (float& value : c) {
    const uint32_t mask = random.pick({~0U, ~0U, 0x807FFFFFU, 0x80000000U, 0x800003FFU});
    value = random.percent(40) ? 64 * random.normal()
                               : std::bit_cast<float>(static_cast<uint32_t>(random.next()) & mask);
  }

  const InstructionRule rule = rule_of(random.pick(kInstructions));
  for (const Simd simd : supported_simd()) {
    std::vector<float> fast = c;
    multiply_accumulate(rule, a, b, fast.data(), b.rows(), simd);
    for (int64_t i = 0; i < std::ssize(c); ++i) {
      const float plain = dot_accumulate(rule, a.view().select_rows(i / b.rows(), 1),
                                         b.view().select_rows(i % b.rows(), 1), c[i]);
      if (same_value(Type::f32, std::bit_cast<uint32_t>(plain), std::bit_cast<uint32_t>(fast[i])))
        continue;
      RC_FAIL(std::string(name_of(simd)) + " differs at output " + std::to_string(i));
    }
  }
}

void expect_equal_to_scalar(const GemmProblem& problem, const Arithmetic& arithmetic, Simd simd) {
  const Matrix out = gemm(problem, arithmetic, simd);
  for (int64_t i = 0; i < out.rows() * out.cols(); ++i) {
    const int64_t row = i / out.cols();
    const int64_t col = i % out.cols();
    if (same_value(out.type(), out.bits(row, col), gemm_element(problem, arithmetic, row, col)))
      continue;
    RC_FAIL(name_of(arithmetic) + " differs at element " + std::to_string(i));
  }
}

RC_GTEST_PROP(FastGemm, EqualsTheScalarOne, (uint64_t seed, bool with_c)) {
  const Case c = *small_gemms();
  const GemmInputs inputs(c);
  const Matrix start = scale_values(Pattern::of(c), Role::x, c[kM], c[kN]);
  GemmProblem problem = inputs.problem(c);
  if (with_c) problem.c = start;
  expect_equal_to_scalar(problem, any_arithmetic(c, seed), Random(seed).pick(supported_simd()));
}

RC_GTEST_PROP(FastGemm, EqualsTheScalarOneInUnusualArithmetics, (uint64_t seed, bool with_c)) {
  const Case c = *small_gemms();
  const GemmInputs inputs(c);
  const Matrix start = scale_values(Pattern::of(c), Role::x, c[kM], c[kN]);
  GemmProblem problem = inputs.problem(c);
  if (with_c) problem.c = start;
  Arithmetic arithmetic = unusual_arithmetic(c, seed);
  arithmetic.adds_c_last = seed % 2 == 1 && !is_unordered(arithmetic.reduction);
  expect_equal_to_scalar(problem, arithmetic, Random(seed).pick(supported_simd()));
  RC_ASSERT(parse_arithmetic(name_of(arithmetic)) == arithmetic);
}

TEST(FastGemm, EqualsTheScalarOneOnBlocksOfAnyShape) {
  const Case c = parse_case("gemm m=3 n=300 k=200 out.type=f32");
  const GemmInputs inputs(c);
  for (const int64_t width : {1, 32}) {
    const Matrix scale_a = scale_values(Pattern::of(c), Role::scale_a, 3, 7);
    const Matrix scale_b = scale_values(Pattern::of(c), Role::scale_b, ceil_div(300, width), 7);
    const GemmProblem problem{.a = inputs.tensors.at("a"),
                              .b = inputs.tensors.at("b"),
                              .scale_a = scale_a,
                              .scale_b = scale_b,
                              .block_scales = true,
                              .block_width = width,
                              .block_depth = 32};
    for (const char* name : {"wgmma/promote32/scale-a-b", "blackwell/fast/rescale"}) {
      EXPECT_NO_THROW(expect_equal_to_scalar(problem, parse_arithmetic(name), best_simd()));
    }
    EXPECT_THROW(gemm(problem, {Instruction::wgmma, 128}), std::invalid_argument);
  }
}

TEST(FastGemm, EqualsTheScalarOneAcrossItsTiles) {
  const Case c = parse_case("gemm m=259 n=515 k=130 scaling=block bias=bf16 out.type=f32");
  const GemmInputs inputs(c);
  EXPECT_NO_THROW(
      expect_equal_to_scalar(inputs.problem(c), {Instruction::wgmma, 128}, best_simd()));
}

TEST(FastGemm, NeedsLittleMemoryBeyondItsOperands) {
  const auto peak_bytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
  };
  // One long row: a version that padded or decoded whole operands would need many times their size.
  const Matrix row(Type::e4m3, 1, 8 << 20);
  const int64_t before = peak_bytes();
  EXPECT_EQ(gemm({.a = row, .b = row}, {})(0, 0), 0);
  EXPECT_LT(peak_bytes() - before, row.cols());
}

TEST(Gemm, NamesWhatDoesNotFit) {
  const Matrix a(Type::e4m3, 2, 256);
  const Matrix scales(Type::f32, 2, 2);
  const Matrix one_block(Type::f32, 1, 2);
  EXPECT_THROW(gemm({.a = a, .b = a.view().transposed()}, {}), std::invalid_argument);
  EXPECT_THROW(gemm({.a = a, .b = a, .scale_a = scales}, {}), std::invalid_argument);
  const GemmProblem blocks{
      .a = a, .b = a, .scale_a = scales, .scale_b = one_block, .block_scales = true};
  EXPECT_THROW(gemm(blocks, {Instruction::wgmma, 256}), std::invalid_argument);
  EXPECT_NO_THROW(gemm(blocks, {Instruction::wgmma, 64}));
}

RC_GTEST_PROP(ArithmeticName, RoundTrips, (uint64_t seed)) {
  const Arithmetic arithmetic = any_arithmetic(parse_case("gemm"), seed);
  RC_ASSERT(parse_arithmetic(name_of(arithmetic)) == arithmetic);
}

TEST(ArithmeticName, RefusesWhatItCannotRead) {
  for (const char* name : {"", "wgmma", "tf32/fast", "wgmma/promote100", "wgmma/fast/split0",
                           "wgmma/fast/unfused/split2", "wgmma/fast/", "wgmma/fast/unit100",
                           "wgmma/fast/split2/interleave48", "wgmma/fast/split64/atomic",
                           "wgmma/fast/split2/rescale"}) {
    EXPECT_THROW(parse_arithmetic(name), std::invalid_argument) << name;
  }
}

}  // namespace
}  // namespace fp8check::harness
