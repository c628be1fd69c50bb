// What version 2 of the plug-in interface adds: one call for every operation, keys of a kernel's
// own, a workspace, and a domain that is found.
#include <gmock/gmock.h>

#include "foreign/v2_kernels.h"
#include "fp8check/gtest.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

ProgramRun with_v2_plugin(const std::string& command) {
  return run_program(command + " --save '' --plugin " + built_file("v2_plugin.so"));
}

TEST(PluginV2, HasItsDomainFound) {
  const ProgramRun run = with_v2_plugin("run --seed 1 --cases 20 --max-work 1e6 --kernel picky");
  EXPECT_EQ(run.code, 0) << run.output;
  EXPECT_THAT(run.output, AllOf(HasSubstr("of picky, as found: a.type=e4m3 bias=none k%16 "
                                          "(scaling=tensor | scaling=row)\n"),
                                HasSubstr("row scales: f32/fast/scale-a-b")));
  const fp8check::Report report = fp8check::check(v2_kernels::kPicky, {.cases = 20});
  EXPECT_EQ(report.exact, 20) << report.text;
}

TEST(PluginV2, HasEveryChoiceOfItsOwnKeysTried) {
  const ProgramRun run = with_v2_plugin("run --seed 1 --cases 40 --kernel tuned");
  EXPECT_EQ(run.code, 1);
  EXPECT_THAT(run.output, HasSubstr("'gemm m=1 n=1 k=1 unroll=8 "));
  EXPECT_EQ(with_v2_plugin("replay 'gemm k=9 unroll=8 kernel=tuned'").code, 1);
  EXPECT_EQ(with_v2_plugin("replay 'gemm k=9 kernel=tuned'").code, 0);
  EXPECT_THAT(with_v2_plugin("replay 'gemm unroll=2 kernel=tuned'").output,
              HasSubstr("unroll cannot be '2'; it takes 1, 8"));
}

TEST(PluginV2, GetsAGuardedWorkspace) {
  FP8CHECK_EXPECT_EXACT(v2_kernels::kWithWorkspace<0>, {.cases = 20});
  EXPECT_THAT(fp8check::check(v2_kernels::kWithWorkspace<1>).text,
              HasSubstr("the guard 0 bytes past the end of workspace"));
}

TEST(PluginV2, NamesAMistakeInTheKernel) {
  const auto run = v2_kernels::tuned_gemm;
  const std::vector<std::pair<fp8check_kernel, std::string>> mistakes{
      {{.run = run}, "must have `operation` and `run`"},
      {{.operation = "gemm"}, "must have `operation` and `run`"},
      {{.operation = "gemv", .run = run}, "unknown operation 'gemv'"},
      {{.operation = "gemm", .run = run, .keys = "stages=2,2"}, "different choices"},
      {{.operation = "gemm", .run = run, .keys = "m=1,2"}, "has a key m already"}};
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { fp8check::check(mistake.first); },
                ThrowsMessage<std::exception>(HasSubstr(mistake.second)));
  }
}

}  // namespace
}  // namespace fp8check::harness
