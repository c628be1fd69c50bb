// All of `fp8check sanitize`, and of the sharing of GPUs, that needs no GPU.
#include <gmock/gmock.h>

#include "base/errors.h"
#include "base/scratch.h"
#include "cli/sanitizer/log.h"
#include "cli/sanitizer/sanitize.h"
#include "device/bare_workspace.h"
#include "device/ctest_gpu.h"
#include "device/probe.h"
#include "engine/check.h"
#include "ops/registry.h"
#include "records/samples.h"

namespace fp8check::harness {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string findings_in(const std::string& name) {
  const SanitizerLog log = parse_sanitizer_log(read_file(sample(name), 1 << 20));
  EXPECT_TRUE(log.is_complete);
  std::string text;
  for (const Finding& finding : log.findings) text += finding.source + " " + describe(finding);
  return text;
}

TEST(Sanitizer, ReadsEachToolsLog) {
  EXPECT_EQ(findings_in("memcheck.log"),
            "t.cu:4 Invalid __global__ read of size 4 bytes\n  in load (t.cu:4)\n"
            "  in overrun (t.cu:5)\n");
  EXPECT_EQ(findings_in("racecheck.log"),
            "t.cu:6 Race between a write in race (t.cu:6) and a read in race (t.cu:7)\n");
  EXPECT_THAT(findings_in("initcheck.log"), HasSubstr("t.cu:4 Uninitialized __global__ memory"));
  EXPECT_THAT(findings_in("synccheck.log"), testing::EndsWith("  in diverge (t.cu:9)\n"));
  EXPECT_THAT(
      findings_in("block_scales.log"),
      HasSubstr("cp_async (ptx.cuh:74) and a read in read_block_factors (consumer.cuh:135)"));
}

std::vector<Entry> sanitized(const std::string& tool, const std::vector<std::string>& lines) {
  const std::string program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("fp8check");
  std::vector<Case> cases;
  std::ranges::transform(lines, back_inserter(cases),
                         [](const auto& line) { return parse_case(line); });
  Record heading;
  heading.parts.resize(1);
  return sanitize(
             cases,
             {{"property_tests/records/mock_sanitizer.sh", {program, "replay", "--device=cpu"}},
              {tool},
              Suppressions("property_tests/cases/sanitizer_suppressions.txt"),
              2},
             heading)
      .cases;
}

std::vector<std::string> failing(const std::vector<Entry>& entries) {
  std::vector<std::string> titles;
  for (const Entry& entry : entries) {
    if (entry.failed()) titles.push_back(entry.title());
  }
  return titles;
}

TEST(Sanitizer, TracesAFindingToItsCase) {
  const auto entries = sanitized("memcheck", {"amax", "amax fence=end seed=101", "quantize"});
  ASSERT_EQ(entries.size(), 5U);
  EXPECT_THAT(failing(entries),
              ElementsAre("amax rows=1 cols=32 fence=end seed=101 kernel=amax sanitizer=memcheck"));
  EXPECT_EQ(entries[2].findings.at(0).source, "t.cu:4");
}

TEST(Sanitizer, KeepsAFindingThatNoCaseGivesAlone) {
  const auto entries = sanitized("racecheck", {"amax", "amax seed=103"});
  EXPECT_EQ(failing(entries).size(), 1U);
  EXPECT_THAT(entries[0].judgement.diagnosis, HasSubstr("in none of them alone"));
}

TEST(Sanitizer, DoesNotTakeSilenceForAPass) {
  EXPECT_THROW(sanitized("synccheck", {"amax seed=104"}), InputError);
}

TEST(Sanitizer, SuppressesOnlyItsOwnCasesAndFinding) {
  const auto entries = sanitized("racecheck", {"gemm scaling=block seed=102 kernel=gemm_hopper",
                                               "gemm scaling=block seed=101 kernel=gemm_hopper",
                                               "gemm scaling=row seed=102 kernel=gemm_hopper",
                                               "gemm scaling=block seed=102 kernel=gemm_portable"});
  EXPECT_EQ(entries.at(0).suppressed, 2);
  EXPECT_FALSE(entries[0].failed());
  EXPECT_EQ(failing(entries).size(), 3U);
  const Scratch scratch;
  EXPECT_THROW(Suppressions(scratch.file("no_reason", "gemm * | Race*")), InputError);
}

TEST(Sanitizer, SuppressesARaceOfTheWholeKernelOnlyIfItHasNoLines) {
  const Suppressions ours("property_tests/cases/sanitizer_suppressions.txt");
  const auto covers = [&](const std::string& scaling, const std::string& place) {
    const std::string line = "gemm scaling=" + scaling + " kernel=gemm_hopper";
    return ours.cover(
        {.kernel = "gemm_hopper", .line = line, .judgement = {}, .sanitizer = "racecheck"},
        {"Race between a write in " + place + " and a read in " + place});
  };
  EXPECT_TRUE(covers("block", "gemm_kernel"));
  EXPECT_FALSE(covers("block", "gemm_kernel (kernel.cuh:40)"));
  EXPECT_FALSE(covers("row", "gemm_kernel"));
}

TEST(Sanitizer, HasCasesOnEveryPathOfEveryKernel) {
  // As initcheck runs them, which shows too that a bare workspace keeps its guards.
  const auto device = with_bare_workspace(open_emulator({}));
  identify_instructions(*device);
  const std::vector<Case> cases = read_case_file("property_tests/cases/sanitizer.txt");
  for (const Subject& subject : all_subjects()) {
    if (subject.is_peer) continue;
    std::vector<Path> unreached = subject.paths;
    int checked = 0;
    for (const Case& c : cases) {
      const bool is_any_kernels = c.kernel.empty() && is_meant_by(c, subject);
      if (!is_any_kernels && c.kernel != subject.name) continue;
      const Outcome outcome = check(subject, c, *device);
      EXPECT_EQ(name_of(outcome.verdict), "exact") << to_text(c) << "\n" << outcome.detail;
      for (const Path& path : outcome.paths) std::erase(unreached, path);
      ++checked;
    }
    EXPECT_GT(checked, 0) << subject.name;
    EXPECT_THAT(unreached, ElementsAre()) << subject.name;
  }
}

std::string visible_after(const char* allotment, const char* visible) {
  setenv("CTEST_RESOURCE_GROUP_0_GPUS", allotment, 1);
  visible != nullptr ? setenv("CUDA_VISIBLE_DEVICES", visible, 1)
                     : unsetenv("CUDA_VISIBLE_DEVICES");
  use_the_gpu_from_ctest();
  use_the_gpu_from_ctest();
  return std::getenv("CUDA_VISIBLE_DEVICES");
}

TEST(ResourceGroups, ChooseAmongTheVisibleGpus) {
  const auto chooses_well = [] {
    return visible_after("id:2,slots:1", nullptr) == "2" &&
           visible_after("id:1,slots:4", "3,GPU-ab,7") == "GPU-ab" &&
           visible_after("id:1,slots:4", "3").empty();
  };
  // In a child, so that later tests keep their GPU.
  EXPECT_EXIT(_exit(chooses_well() ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace fp8check::harness
