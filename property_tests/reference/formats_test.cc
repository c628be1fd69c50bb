#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "fp8check/reference/eigen.h"
#include "fp8check/reference/gemm.h"

namespace fp8check::reference {
namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr std::array kNarrowTypes{Type::e4m3, Type::e5m2, Type::bf16, Type::f16};

TEST(Formats, HaveThePublishedLimits) {
  EXPECT_EQ(max_of(Type::e4m3), 448);
  EXPECT_EQ(max_of(Type::e5m2), 57344);
  EXPECT_EQ(max_of(Type::f16), 65504);
  EXPECT_EQ(decode(Type::e4m3, 1), 0x1p-9F);
  EXPECT_EQ(decode(Type::e5m2, 1), 0x1p-16F);
  EXPECT_EQ(decode(Type::f16, 1), 0x1p-24F);
  EXPECT_EQ(decode(Type::e5m2, 0xFC), -kInf);
  EXPECT_TRUE(std::isnan(decode(Type::e4m3, 0x7F)));
}

TEST(Formats, EveryValueMidpointAndNeighbourRoundsToNearestEven) {
  for (const Type type : kNarrowTypes) {
    for (uint32_t code = 0; code < format_of(type).max_code; ++code) {
      const float low = decode(type, code);
      const float midpoint = low + (decode(type, code + 1) - low) / 2;
      ASSERT_EQ(encode(type, low), code);
      ASSERT_EQ(encode(type, -low), code | format_of(type).sign_bit());
      ASSERT_EQ(encode(type, std::nextafter(midpoint, 0.0F)), code);
      ASSERT_EQ(encode(type, midpoint), code + code % 2);
      ASSERT_EQ(encode(type, std::nextafter(midpoint, kInf)), code + 1);
    }
  }
}

TEST(Formats, OverflowSaturatesOrNot) {
  EXPECT_EQ(E4M3(1e9F).bits(), 0x7E);
  EXPECT_EQ(E4M3(-kInf).bits(), 0xFE);
  EXPECT_EQ(E5M2(kInf).bits(), 0x7B);
  EXPECT_EQ(E4M3(464.0F, Overflow::ieee).bits(), 0x7E);
  EXPECT_EQ(E4M3(464.1F, Overflow::ieee).bits(), 0x7F);
  EXPECT_EQ(E5M2(61439.0F, Overflow::ieee).bits(), 0x7B);
  EXPECT_EQ(E5M2(61440.0F, Overflow::ieee).bits(), 0x7C);
  EXPECT_EQ(F16(65520.0F).bits(), 0x7C00);
  EXPECT_EQ(F16(65520.0F, Overflow::saturate).bits(), 0x7BFF);
}

TEST(Formats, EveryNanHasOneCode) {
  EXPECT_EQ(E4M3(-kNan).bits(), 0x7F);
  EXPECT_EQ(E5M2(kNan).bits(), 0x7F);
  EXPECT_EQ(BF16(kNan).bits(), 0x7FFF);
  EXPECT_TRUE(same_value(Type::e5m2, 0x7D, 0xFF));
  EXPECT_FALSE(same_value(Type::e5m2, 0x7C, 0x7F));
  EXPECT_FALSE(same_value(Type::f32, 0, 0x80000000));
}

RC_GTEST_PROP(Formats, SixteenBitCastsAgreeWithEigens, (uint32_t seed)) {
  for (uint32_t i = 0; i < 10000; ++i) {
    const auto value = std::bit_cast<float>((seed + i) * 2654435761U);
    RC_ASSERT(same_value(Type::f16, F16(value).bits(), Eigen::half(value).x));
    if (!std::isnormal(value)) continue;  // Some versions of Eigen flush BF16's subnormals.
    RC_ASSERT(BF16(value).bits() == Eigen::bfloat16(value).value);
  }
}

TEST(EigenScalars, WorkInMatricesAndStridedMaps) {
  Eigen::MatrixXf values(3, 4);
  values << 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 1000;
  const Eigen::Matrix<E4M3, Eigen::Dynamic, Eigen::Dynamic> fp8 = values.cast<E4M3>();
  EXPECT_EQ(fp8.cast<float>().maxCoeff(), 448);
  EXPECT_EQ(Eigen::NumTraits<E4M3>::highest(), 448);

  const MatrixView corner = view_of(fp8.block(1, 1, 2, 2).transpose());
  EXPECT_EQ(corner(0, 1), 10);
  EXPECT_EQ(map_of<E4M3>(corner).cast<float>(), values.block(1, 1, 2, 2).transpose());
  EXPECT_THROW(map_of<E5M2>(corner), std::invalid_argument);

  const Matrix out = gemm({.a = view_of(fp8.topRows(2)), .b = view_of(fp8.topRows(2))}, {});
  EXPECT_EQ(map_of<float>(out), values.topRows(2) * values.topRows(2).transpose());
}

}  // namespace
}  // namespace fp8check::reference
