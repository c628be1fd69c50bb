// Our fused quantizers are exact under formulas of our own, so those must be close to the real
// ones.
#include "fp8check/reference/fused.h"
#include "support/generators.h"
#include "support/on_device.h"

namespace fp8check::harness {
namespace {

class FusedQuantizers : public OnDevice {};

TEST_P(FusedQuantizers, KeepToTheIntervalsThatOthersMust) {
  for (const char* name : {"silu_mul_quantize", "rms_norm_quantize"}) {
    const Subject& subject = find_subject(name);
    EXPECT_TRUE(rc::check(name, [&] {
      Case c = *cases_of(subject, 1e7);
      c.set(kValues, Values::normal);
      Trial trial(c, device());
      RC_ASSERT(check(subject, trial).verdict == Verdict::exact);
      const Judgement by_intervals = trial.judge();
      if (by_intervals.verdict == Verdict::wrong) RC_FAIL(by_intervals.detail);
    }));
  }
}

FP8CHECK_ON_EVERY_DEVICE(FusedQuantizers);

TEST(SiluFormula, IsWithinSixUlpOnEveryF16) {
  Matrix gate(Type::f16, 1, 1 << 16);
  Matrix up(Type::f16, 1, 1 << 16);
  for (int64_t code = 0; code < gate.cols(); ++code) {
    gate.set_bits(0, code, code);
    up.set(0, code, 1);
  }
  const Matrix silu = reference::silu_mul(gate, up);
  for (int64_t code = 0; code < gate.cols(); ++code) {
    const double x = gate(0, code);
    if (!std::isfinite(x)) {
      EXPECT_EQ(std::isnan(silu(0, code)), std::isnan(x));
      continue;
    }
    const double right = x / (1 + std::exp(-x));
    ASSERT_NEAR(silu(0, code), right, std::max(6 * 0x1p-23 * std::abs(right), 4e-36)) << x;
  }
}

}  // namespace
}  // namespace fp8check::harness
