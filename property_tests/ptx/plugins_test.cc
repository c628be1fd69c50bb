// CUDA plug-ins on the emulator, through the stand-in runtime.
#include <gmock/gmock.h>

#include <fstream>

#include "record/json.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

ProgramRun emulate(const std::string& command, const std::string& plugin) {
  return run_program(command + " --device cpu --save '' --plugin " + built_file(plugin + ".so"));
}

void expect_run(const ProgramRun& run, int code, const testing::Matcher<std::string>& output) {
  EXPECT_EQ(run.code, code) << run.output;
  EXPECT_THAT(run.output, output);
}

std::map<std::string, uint64_t> digests_of(const std::string& command) {
  const Scratch scratch;
  const ProgramRun run = run_program(command + " --json " + scratch.path("record"));
  EXPECT_EQ(run.code, 0) << run.output;
  std::map<std::string, uint64_t> digests;
  for (const Entry& entry : read_record(scratch.path("record")).cases)
    digests[entry.line] = entry.digest;
  return digests;
}

bool has_a_hopper() {
  return run_program("probe --device cuda --outputs 1").output.find("(sm_90,") != std::string::npos;
}

TEST(Ptx, OfOurKernelsGivesTheSourceTargetsDigests) {
  const std::string run = "run --device cpu --seed 1 --cases 150";
  const auto from_source = digests_of(run);
  EXPECT_EQ(from_source.size(), 150);
  EXPECT_EQ(digests_of(run + " --plugin " + built_file("our_ptx.so")), from_source);
}

TEST(Ptx, OfTheExampleIsExactAndItsTwinsAreCaught) {
  const std::string run = "run --seed 1 --max-work 1e6 --cases ";
  expect_run(emulate(run + "40", "ptx_gemm"), 0, HasSubstr("tensor scales: f32/fast"));
  expect_run(emulate(run + "5", "ptx_gemm_broken"), 1, HasSubstr("last K tile"));
  expect_run(emulate(run + "5", "ptx_gemm_racy"), 1,
             AllOf(HasSubstr("'gemm m=1 n=1 k=17 "),
                   ContainsRegex("gemm.cu:[0-9]+, .*race: .*gemm.cu:[0-9]+, ")));
}

TEST(Ptx, OfTheCutlassExampleIsExactAndItsTwinIsCaught) {
  if (!std::filesystem::exists(built_file("cutlass_gemm.so")))
    GTEST_SKIP() << "no FP8CHECK_CUTLASS";
  const std::string run = "run --seed 1 --cases 20 --kernel ";
  expect_run(emulate(run + "cutlass_gemm", "cutlass_gemm"), 0, HasSubstr("wgmma/promote128"));
  expect_run(emulate(run + "broken_twin", "cutlass_gemm"), 1,
             ContainsRegex("'gemm m=2 [^']*a.ld="));
}

TEST(Ptx, RunsUnderTheRuntimesUsualCalls) {
  expect_run(emulate("run --seed 1 --cases 40 --kernel '[fc]*'", "habits"), 0,
             HasSubstr("exact: 40"));
}

TEST(Ptx, HasTheRuntimesRefusalsAndAssertionsReported) {
  const std::string replay = "replay amax rows=1 cols=5 x.type=f32 launch=stream kernel=";
  expect_run(emulate(replay + "default_stream", "habits"), 1, HasSubstr("wrong stream"));
  expect_run(emulate(replay + "greedy", "habits"), 1,
             HasSubstr("cudaFuncSetAttribute allowed 49152"));
  expect_run(emulate(replay + "asserting", "habits"), 1,
             AllOf(HasSubstr("5 elements, and 0.5"),
                   HasSubstr("the assertion '!asserts || amax.count < 3'")));
}

const std::string kImpatient = "replay amax rows=1 cols=500 x.type=f32 kernel=impatient launch=";

TEST(Ptx, MustWaitIfItsLaunchIsDependent) {
  expect_run(emulate(kImpatient + "stream", "habits"), 0, HasSubstr("exact: 1"));
  expect_run(emulate(kImpatient + "dependent", "habits"), 1, HasSubstr("no griddepcontrol.wait"));
}

TEST(GpuPtx, MustWaitIfItsLaunchIsDependent) {
  if (!has_a_hopper()) GTEST_SKIP() << "no sm_90";
  const std::string plugin = " --device cuda --plugin " + built_file("habits.so");
  expect_run(run_program(kImpatient + "stream" + plugin), 0, HasSubstr("exact: 1"));
  expect_run(run_program(kImpatient + "dependent" + plugin), 1,
             HasSubstr("before griddepcontrol.wait"));
}

TEST(Ptx, ThatCannotBeReachedIsUnsupportedWithItsRemedy) {
  expect_run(emulate("run", "tiled_gemm"), 2,
             AllOf(HasSubstr("unsupported"), HasSubstr("-cudart shared")));
  expect_run(emulate("run", "gemm_without_ptx"), 2,
             HasSubstr("unsupported: tiled_gemm: it has no PTX for sm_90"));
  expect_run(emulate("run", "unmodelled"), 2, ContainsRegex("unsupported: .*cudaGraphLaunch"));
}

TEST(Ptx, GuidesFuzzingAndNamesWhatNoCaseReached) {
  const std::string fuzz = "fuzz --seed 1 --cases 60 --save '' --plugin ";
  expect_run(
      run_program(fuzz + built_file("habits.so") + " --kernel forked"), 0,
      ContainsRegex("forked reached [0-9]+ of [0-9]+ lines.*not reached in habits.cu: [0-9]"));
  expect_run(run_program(fuzz + built_file("habits.so") + " --kernel asserting"), 1,
             HasSubstr("'amax rows=1 cols=3 "));
}

TEST(GpuPtx, GivesTheBitsThatTheEmulatorGave) {
  if (run_program("probe --device cuda --outputs 1").code == 77) GTEST_SKIP() << "no GPU";
  const Scratch scratch;
  std::string plugins =
      " --plugin " + built_file("ptx_gemm.so") + " --plugin " + built_file("habits.so");
  if (has_a_hopper() && std::filesystem::exists(built_file("cutlass_gemm.so")))
    plugins += " --plugin " + built_file("cutlass_gemm.so");
  const auto emulated =
      digests_of("run --device cpu --seed 1 --cases 120 --kernel '[tfc]*'" + plugins);
  std::ofstream lines(scratch.path("cases"));
  for (const auto& [line, digest] : emulated) lines << line << std::endl;
  EXPECT_EQ(digests_of("replay --device cuda " + scratch.path("cases") + plugins), emulated);
}

}  // namespace
}  // namespace fp8check::harness
