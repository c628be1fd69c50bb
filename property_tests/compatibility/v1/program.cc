// A user's test as it was written for release 0.1. It is built with that release's headers, whose
// structs are shorter than today's, and linked with today's library.
#include <fp8check/gtest.h>
#include <gmock/gmock.h>

#include "foreign/host_kernels.h"

static_assert(FP8CHECK_PLUGIN_VERSION == 1);

namespace {

using testing::HasSubstr;

TEST(OldProgram, PassesARightKernel) {
  FP8CHECK_EXPECT_EXACT(host_kernels::kGemm, {.cases = 10});
  const fp8check::Report report = fp8check::check(host_kernels::kGemm, {.seed = 3, .cases = 30});
  EXPECT_EQ(report.verdict, "exact");
  EXPECT_EQ(report.arithmetic, "f32/fast/scale-a-b/unfused");
  EXPECT_EQ(std::tuple(report.exact, report.wrong, report.bounded, report.refused),
            std::tuple(30, 0, 0, 0));
  EXPECT_THAT(report.text, HasSubstr("seed    3"));
}

TEST(OldProgram, ShrinksAndReplaysAFailure) {
  const fp8check::Report report = fp8check::check(host_kernels::kBrokenGemm);
  EXPECT_FALSE(report.passed);
  EXPECT_THAT(report.failing_case, testing::StartsWith("gemm m=1 n=1 k=9"));
  EXPECT_THAT(report.diagnosis, HasSubstr("last K tile"));
  EXPECT_EQ(fp8check::check(host_kernels::kBrokenGemm, {.replay = report.failing_case}).wrong, 1);
}

TEST(OldProgram, CatchesAMistakeInItsOptions) {
  EXPECT_THROW(fp8check::check(host_kernels::kGemm, {.cases = -1}), std::exception);
}

}  // namespace
