#include <gtest/gtest.h>

#include "fp8check/reference/approximate.h"
#include "fp8check/reference/group_scale.h"
#include "fp8check/reference/quantize.h"

namespace fp8check::reference {
namespace {

constexpr float kInfinite = std::numeric_limits<float>::infinity();
constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();

GroupScale scale_under(const char* name, float amax, Type input = Type::f32) {
  return GroupScale::from_amax(parse_convention(name), amax, {input, Type::e4m3});
}

TEST(Approximate, ReciprocalHasTheDigestOfAnH100OverEverySignificand) {
  uint64_t digest = 0;
  for (uint32_t bits = 0x3F800000; bits < 0x40000000; ++bits) {
    const float reciprocal = approximate_reciprocal(std::bit_cast<float>(bits));
    digest = digest * 1000003 + std::bit_cast<uint32_t>(reciprocal);
  }
  EXPECT_EQ(digest, 8087342001200770269U);
}

TEST(Approximate, DivisionReachesWhereTheReciprocalFlushes) {
  EXPECT_EQ(approximate_reciprocal(-0x1p-127F), -kInfinite);
  EXPECT_EQ(approximate_reciprocal(0x1p127F), 0);
  EXPECT_EQ(approximate_reciprocal(0x1p126F), 0x1p-126F);
  EXPECT_EQ(approximate_quotient(0x1p-130F, -0x1p-140F), -1024);
  EXPECT_EQ(approximate_quotient(0x1p120F, 0x1p127F), 0x1p-7F);
  EXPECT_EQ(approximate_quotient(1, 0x1.fep0F), 0x1.0101p-1F);
  EXPECT_TRUE(std::isnan(approximate_quotient(0, 0)));
}

TEST(Conventions, KeepTheirNames) {
  for (const char* name : {"fp8check",
                           "pytorch",
                           "transformer-engine",
                           "deepgemm",
                           "vllm",
                           "sglang",
                           "sglang-token",
                           "deepseek-v3",
                           "fbgemm",
                           "torchao-inference",
                           "mx",
                           "deepgemm/pow2",
                           "deepgemm/ue8m0",
                           "fp8check/overflow/divide",
                           "fp8check/divide/zero-is-one",
                           "fp8check/keep-e5m2-inf",
                           "fp8check/zero-is=0.001",
                           "fbgemm/amax-cap=1200",
                           "pytorch/pow2-by-log",
                           "mx/mx-ceil",
                           "deepgemm/approx-quotient",
                           "transformer-engine/pow2/inf-is-input-max"}) {
    EXPECT_EQ(name_of(parse_convention(name)), name);
  }
  EXPECT_THROW(parse_convention("vllm/amax-cap=-1"), std::invalid_argument);
  EXPECT_THROW(parse_convention("vllm/pow2x"), std::invalid_argument);
}

TEST(Conventions, StateTheScaleAndTheElementApart) {
  const GroupScale scale = scale_under("sglang/ieee-division", 3);
  EXPECT_EQ(scale.reported, 3 * (1 / 448.0F));
  EXPECT_EQ(scale.scaled(1), 448 / 3.0F);
  EXPECT_EQ(scale_under("fbgemm", 0x1.fep0F).scaled(1), 448 * 0x1.0101p-1F);
  EXPECT_EQ(scale_under("torchao-inference", 1, Type::bf16).reported, 0x1.24p-9F);
  EXPECT_EQ(scale_under("fp8check/amax-cap=896", 5000).reported, 2);
  EXPECT_EQ(scale_under("transformer-engine/at-most-input-max", 1e-3F, Type::f16).reported, 65504);
  EXPECT_EQ(scale_under("transformer-engine/inf-is-input-max", 1e-3F, Type::f16).reported,
            448 / 1e-3F);
}

TEST(Conventions, RoundToPowersOfTwo) {
  const float above_an_edge = std::nextafter(0.4375F, 1.0F);
  EXPECT_EQ(scale_under("deepgemm/pow2", above_an_edge).reported, 0x1p-9F);
  EXPECT_EQ(scale_under("pytorch/pow2", above_an_edge).reported, 512);
  EXPECT_EQ(scale_under("pytorch/pow2-by-log", above_an_edge).reported, 1024);
  EXPECT_EQ(scale_under("deepgemm/ue8m0", kNotANumber).reported, 0x1p127F);
  EXPECT_EQ(scale_under("mx", 500).reported, 1);
  EXPECT_EQ(scale_under("mx/mx-ceil", 500).reported, 2);
  EXPECT_EQ(scale_under("mx", 0).reported, 0x1p-127F);
}

TEST(Conventions, NeverMakeNanOfZeros) {
  for (const char* name : {"sglang-token", "torchao-inference", "pytorch/amax-floor=0",
                           "vllm/scale-floor=0", "sglang/zero-is-zero"}) {
    EXPECT_EQ(scale_under(name, 0).scaled(0), 0) << name;
  }
  EXPECT_EQ(scale_under("sglang-token", 0).reported, 0);
  EXPECT_EQ(scale_under("zero-is=0.5", 0).reported, 0.5);
  EXPECT_EQ(scale_under("zero-is=0.5", 7).reported, 0x1p-6F);
}

TEST(Conventions, CastNanAndInf) {
  const auto code = [](const char* name, Type fp8, float value) {
    return FP8Cast(parse_convention(name), fp8)(value);
  };
  EXPECT_EQ(code("vllm", Type::e4m3, kNotANumber), 0x7E);
  EXPECT_EQ(code("sglang", Type::e4m3, kNotANumber), 0xFE);
  EXPECT_EQ(code("keep-e5m2-inf", Type::e5m2, -kInfinite), 0xFC);
  EXPECT_EQ(code("keep-e5m2-inf", Type::e5m2, 1e9F), 0x7B);
  EXPECT_EQ(code("keep-e5m2-inf", Type::e4m3, kInfinite), 0x7E);
  EXPECT_EQ(code("keep-inf", Type::e4m3, kInfinite), 0x7F);
  EXPECT_EQ(code("e5m2-overflow", Type::e5m2, 1e9F), 0x7C);
}

TEST(Conventions, TakeGroupsOfAnyShape) {
  Matrix x(Type::f32, 5, 450);
  for (int64_t i = 0; i < x.rows() * x.cols(); ++i) x.set(i / 450, i % 450, static_cast<float>(-i));
  const Matrix amaxes = group_amaxes_under({}, x, {2, 200});
  ASSERT_EQ(std::pair(amaxes.rows(), amaxes.cols()), (std::pair<int64_t, int64_t>(3, 3)));
  EXPECT_EQ(amaxes(0, 0), 450 + 199);
  EXPECT_EQ(amaxes(1, 1), 3 * 450 + 399);
  EXPECT_EQ(amaxes(2, 2), 4 * 450 + 449);
  EXPECT_EQ(quantize_groups_under({}, x, Type::e4m3, {2, 200}).values(0, 199), -144);
}

}  // namespace
}  // namespace fp8check::reference
