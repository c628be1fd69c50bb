// Plug-ins through the program, and the same kernels through the GoogleTest assertion.
#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include "foreign/host_kernels.h"
#include "fp8check/gtest.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string plugin(const std::string& name) {
  return " --save '' --plugin " + (program_path().parent_path() / (name + ".so")).string() + " ";
}

TEST(Plugin, IsListedAndChecked) {
  EXPECT_THAT(
      run_program("list --plugin " + program_path().parent_path().string() + "/host_plugin.so")
          .output,
      HasSubstr("quantize: scale=given"));
  const auto run = run_program("run --seed 1 --cases 200 --kernel '[pd]*'" + plugin("host_plugin"));
  EXPECT_EQ(run.code, 0) << run.output;
  EXPECT_THAT(run.output, AllOf(HasSubstr("row scales: f32/fast/scale-a-b/unfused"),
                                HasSubstr("exact under fp8check/divide"),
                                HasSubstr("refused: it says: it makes no scales")));
}

TEST(Plugin, HasItsFaultsShrunkAndReplayed) {
  const auto run = run_program("run --seed 1 --cases 60 --kernel '[nc]*'" + plugin("host_plugin"));
  EXPECT_EQ(run.code, 1);
  EXPECT_THAT(run.output, AllOf(HasSubstr("Only the last K tile is missing"),
                                HasSubstr("'amax rows=0 cols=101 kernel=crashes' --plugin '"),
                                HasSubstr("Segmentation fault")));
  const std::string replay = "replay" + plugin("host_plugin") + "'gemm m=1 n=1 k=9 kernel=";
  EXPECT_EQ(run_program(replay + "no_tail'").code, 1);
  EXPECT_EQ(run_program(replay + "plain'").code, 0);
  EXPECT_THAT(run_program(replay + "plain bias=e4m3'").output, HasSubstr("the interface has only"));
}

TEST(Plugin, ThatCrashesOnAProbeIsToldWhich) {
  EXPECT_THAT(
      run_program("replay 'quantize rows=1 cols=8 kernel=short_rows'" + plugin("host_plugin"))
          .output,
      HasSubstr("On a probe like 'quantize rows=16 cols=256"));
}

TEST(Plugin, ThatCannotBeLoadedIsNamed) {
  for (const std::string path : {"absent.so", "README.md"}) {
    const auto run = run_program("run --plugin " + path);
    EXPECT_EQ(run.code, 2);
    EXPECT_THAT(run.output, HasSubstr("cannot load the plug-in " + path));
  }
  EXPECT_THAT(run_program("run" + plugin("host_plugin") + plugin("host_plugin").substr(10)).output,
              HasSubstr("two kernels are named plain"));
}

TEST(GpuPlugin, OfTheExampleIsExactAndItsTwinIsDiagnosed) {
  if (run_program("probe --device cuda --outputs 1").code == 77) GTEST_SKIP() << "no GPU";
  const auto right = run_program("run --seed 1 --cases 1000" + plugin("tiled_gemm"));
  EXPECT_EQ(right.code, 0) << right.output;
  EXPECT_THAT(right.output, HasSubstr("tensor scales: f32/fast"));
  const auto broken = run_program("run --seed 1 --cases 30" + plugin("tiled_gemm_broken"));
  EXPECT_EQ(broken.code, 1);
  EXPECT_THAT(broken.output, AllOf(HasSubstr("'gemm m=1 n=1 k=1 "), HasSubstr("last K tile")));
}

TEST(GpuPlugin, WhoseLaunchFailsIsWrong) {
  if (run_program("probe --device cuda --outputs 1").code == 77) GTEST_SKIP() << "no GPU";
  const std::string replay = "replay" + plugin("empty_grid") + "gemm n=1 k=0 out.type=f32 ";
  EXPECT_EQ(run_program(replay + "m=3").code, 0);
#ifdef FP8CHECK_LACKS_DRIVER_LOG
  GTEST_SKIP() << "the driver's log needs CUDA 12.9";
#endif
  const auto empty = run_program(replay + "m=0");
  EXPECT_EQ(empty.code, 1);
  EXPECT_THAT(empty.output, HasSubstr("the launch failed: Grid Dimension X must be nonzero"));
}

TEST(Assertion, PassesARightKernelAndFailsAWrongOne) {
  FP8CHECK_EXPECT_EXACT(host_kernels::kGemm, {.cases = 40});
  EXPECT_NONFATAL_FAILURE(FP8CHECK_EXPECT_EXACT(host_kernels::kBrokenGemm), "last K tile");
  const Report report = fp8check::check(host_kernels::kBrokenGemm);
  EXPECT_THAT(report.failing_case, testing::StartsWith("gemm m=1 n=1 k=9"));
  EXPECT_EQ(fp8check::check(host_kernels::kGemm, {.replay = report.failing_case}).verdict, "exact");
}

TEST(Assertion, NamesAMistakeInTheKernel) {
  const auto message_of = [](const fp8check_kernel& kernel) -> std::string {
    try {
      return fp8check::check(kernel).verdict;
    } catch (const std::exception& error) {
      return error.what();
    }
  };
  const auto gemm = host_kernels::gemm<1>;
  EXPECT_THAT(message_of({.name = "idle"}), HasSubstr("must have one of"));
  EXPECT_THAT(message_of({.name = "../up", .gemm = gemm}), HasSubstr("is not 1 to 64 of"));
  EXPECT_THAT(message_of({.gemm = gemm, .held_to = "wgmma"}), HasSubstr("expected fast"));
}

}  // namespace
}  // namespace fp8check::harness
