// The selftest can fail, and a planted fault stays in its own subject.
#include <gmock/gmock.h>

#include "base/errors.h"
#include "cli/selftest/conventional.h"
#include "cli/selftest/hunt.h"
#include "engine/check.h"
#include "ops/registry.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

const planted::Fault& fault_named(std::string_view name) {
  return *std::ranges::find(planted::faults(), name, &planted::Fault::name);
}

TEST(Selftest, PlantsAFaultInItsSubjectAlone) {
  const std::unique_ptr<Device> device = open_emulator({});
  const Case c = parse_case("quantize rows=4 cols=4096");
  const Outcome faulty =
      check(find_subject_or_planted("quantize+no-barrier-before-reduction"), c, *device);
  EXPECT_THAT(faulty.detail, testing::ContainsRegex("scaling.cuh:[0-9]+ .*race.*scaling.cuh:"));
  EXPECT_EQ(faulty.failure, Failure::race);
  EXPECT_EQ(check(find_subject_or_planted("quantize"), c, *device).verdict, Verdict::exact);
  EXPECT_EQ(check(find_subject_or_planted("quantize+nothing"), c, *device).verdict, Verdict::exact);
}

TEST(Selftest, CatchesShrinksAndNamesAWrongExpertAtAnEdge) {
  const ProgramRun run = run_program(
      "replay --device cpu --shrink 'grouped_gemm group_m=40,0,129,7,64 n=136 k=272 scaling=block "
      "kernel=grouped_hopper+next-expert-at-an-edge'");
  EXPECT_EQ(run.code, 1);
  EXPECT_THAT(run.output, testing::ContainsRegex("minimal case:\n[^\n]*group_m=1,[01] "));
  EXPECT_THAT(run.output, testing::HasSubstr("It takes the wrong group: row 128 of group 2"));
}

TEST(Selftest, RefusesWhatItCannotPlant) {
  for (const char* name : {"quantize+", "quantize+typo", "typo+margin-negated",
                           "amax+nothing+nothing", "cublaslt+margin-negated"}) {
    EXPECT_THROW(find_subject_or_planted(name), InputError) << name;
  }
}

TEST(Selftest, LetsAFaultSurviveWhereNoCaseCanReachIt) {
  const planted::Fault unreachable{"margin-negated", "", "amax", false, false};
  const std::vector<Hunt> hunts =
      hunt(Target::inspect({DeviceChoice::Kind::cpu}),
           {&unreachable, &fault_named("amax-without-abs")}, {1, 20, 2});
  EXPECT_FALSE(hunts[0].catcher);
  EXPECT_EQ(hunts[0].cases, 20);
  EXPECT_TRUE(hunts[1].catcher);
}

TEST(Selftest, AppliesEachTolerance) {
  const auto accepts = [](float expected, float actual) {
    std::string letters;
    for (const Tolerance& tolerance : kTolerances) {
      letters += tolerance.accepts(Matrix::scalar(expected), Matrix::scalar(actual)) ? 'y' : 'n';
    }
    return letters;
  };
  EXPECT_EQ(accepts(100, 104), "yyy");
  EXPECT_EQ(accepts(100, 107), "yyn");
  EXPECT_EQ(accepts(100, 108), "nyn");
  EXPECT_EQ(accepts(100, 151), "nnn");
  EXPECT_EQ(accepts(100, std::numeric_limits<float>::quiet_NaN()), "nnn");
}

}  // namespace
}  // namespace fp8check::harness
