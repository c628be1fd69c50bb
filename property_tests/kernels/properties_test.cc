// What must hold of our kernels on any case.
#include "ops/gemm/subjects.h"
#include "ops/quantize/subjects.h"
#include "support/generators.h"
#include "support/on_device.h"

namespace fp8check::harness {
namespace {

constexpr double kWork = 1e7;

class Kernels : public OnDevice {};

TEST_P(Kernels, AreExactOnGeneratedCases) {
  for (const Module& module : all_modules()) {
    for (const Subject* subject : subjects(module.operation->name)) {
      EXPECT_TRUE(rc::check(subject->name, [&] {
        const Outcome outcome = check(*subject, *cases_of(*subject, kWork), device());
        if (outcome.verdict != Verdict::exact) RC_FAIL(outcome.detail);
      }));
    }
  }
}

TEST_P(Kernels, GiveTheSameBitsInAnyLayout) {
  for (const Subject& each : all_subjects()) {
    const Subject* const subject = &each;
    if (each.is_peer || !each.runs_on(device().info())) continue;
    EXPECT_TRUE(rc::check(subject->name, [&] {
      const Case awkward = *cases_of(*subject, kWork);
      Case plain = awkward;
      for (const auto& [key, value] : awkward.settings()) {
        if (key->places_a_tensor()) plain.set(key->name, key->fallback);
      }
      const uint64_t digest = check(*subject, awkward, device()).digest;
      RC_ASSERT(digest != 0U);
      RC_ASSERT(digest == check(*subject, plain, device()).digest);
    }));
  }
}

TEST_P(Kernels, KeepARowsBitsAtAnyMIfAsked) {
  const auto first_row = [&](const std::string& line) {
    Trial trial(parse_case("gemm n=8 k=16384 out.type=f32 accumulation=fast " + line), device());
    EXPECT_TRUE(is_exact(check(*subjects("gemm").back(), trial)));
    return Matrix::copy_of(trial.output("out").select_rows(0, 1)).bytes();
  };
  const auto alone = first_row("m=1 invariant=yes");
  EXPECT_EQ(alone, first_row("m=70 invariant=yes"));
  // Without the option, so little output over so much K is split.
  if (device().info().has_wgmma()) {
    EXPECT_NE(alone, first_row("m=1"));
  }
}

/// F32 values [first, first + count), `step` apart, through the quantize kernel with a scale of 1.
testing::AssertionResult converts(Device& device, Type fp8, uint32_t first, int64_t count,
                                  uint32_t step) {
  Case c = parse_case("quantize x.type=f32 amax=none");
  c.set(kOutType, fp8);
  c.set(kCols, 1 << 12);
  c.set(kRows, count >> 12);
  Matrices inputs{{"scale", Matrix::scalar(1)}};
  Matrix& x = inputs["x"] = Matrix(Type::f32, c[kRows], c[kCols]);
  for (int64_t i = 0; i < count; ++i) x.set_bits(i >> 12, i & 0xFFF, first + i * step);
  Trial trial(c, device, std::move(inputs));
  const Outcome ran = execute(trial, trial.prepare(find_subject("quantize")).launches.front());
  return is_exact(ran.verdict == Verdict::exact ? trial.judge({})
                                                : static_cast<const Judgement&>(ran));
}

TEST_P(Kernels, ConvertAsTheReferenceDoes) {
  for (const Type fp8 : {Type::e4m3, Type::e5m2}) {
    if (!device().info().is_gpu) {
      EXPECT_TRUE(converts(device(), fp8, 0, 1 << 18, 16381));
      continue;
    }
    // On a GPU, every F32 there is.
    constexpr int64_t kChunk = 1 << 22;
    for (int64_t first = 0; first < int64_t{1} << 32; first += kChunk) {
      ASSERT_TRUE(converts(device(), fp8, first, kChunk, 1));
    }
  }
}

FP8CHECK_ON_EVERY_DEVICE(Kernels);

class Emulator : public OnDevice {};

TEST_P(Emulator, GivesTheGpusBits) {
  const DeviceInfo& gpu = device().info();
  ASSERT_TRUE(gpu.mma.has_value());  // It depends on the toolkit too.
  const auto emulated = open_emulator({gpu.architecture, gpu.multiprocessors, rule_of(*gpu.mma)});
  identify_instructions(*emulated);
  for (const Module& module : all_modules()) {
    for (const Subject* subject : subjects(module.operation->name)) {
      EXPECT_TRUE(rc::check(subject->name, [&] {
        const Case c = *cases_of(*subject, kWork);
        const uint64_t digest = check(*subject, c, device()).digest;
        RC_ASSERT(digest != 0U);
        RC_ASSERT(digest == check(*subject, c, *emulated).digest);
      }));
    }
  }
}

FP8CHECK_ON_GPU(Emulator);

}  // namespace
}  // namespace fp8check::harness
