// What release 0.1 printed, wrote and accepted, given to today's program.
#include <gmock/gmock.h>

#include <sstream>

#include "base/lines.h"
#include "ops/registry.h"
#include "record/json.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

const std::string kFiles = "property_tests/compatibility/v1/files";

struct SavedCase {
  std::string verdict;
  uint64_t digest = 0;
  std::string line;
};

std::vector<SavedCase> saved_cases() {
  std::vector<SavedCase> cases;
  for_each_line(kFiles + "/cases.txt", [&](std::string_view text) {
    std::istringstream words{std::string(text)};
    SavedCase& saved = cases.emplace_back();
    std::getline(words >> saved.verdict >> std::hex >> saved.digest >> std::ws, saved.line);
  });
  return cases;
}

Record replay(const std::string& options, const std::vector<SavedCase>& cases) {
  const Scratch scratch;
  std::string lines;
  for (const SavedCase& saved : cases) lines += saved.line + "\n";
  const ProgramRun run = run_program("replay --save '' " + options + " --json " +
                                     scratch.path("record") + " " + scratch.file("cases", lines));
  EXPECT_EQ(run.code, 0) << run.output.substr(run.output.size() * 99 / 100);
  return read_record(scratch.path("record"));
}

void expect_the_same(const std::vector<SavedCase>& cases, const Record& record) {
  ASSERT_EQ(record.cases.size(), 2393);
  for (size_t i = 0; i < record.cases.size(); ++i) {
    const Entry& entry = record.cases[i];
    EXPECT_EQ(std::tuple(entry.line, name_of(entry.judgement.verdict), entry.digest),
              std::tuple(cases[i].line, cases[i].verdict, cases[i].digest));
  }
}

TEST(OldCases, KeepTheirVerdictsAndDigests) {
  const std::vector<SavedCase> cases = saved_cases();
  expect_the_same(cases, replay("--device cpu --jobs 2", cases));
}

/// Lines that lie gigabytes apart cost the emulator only addresses, but a GPU its memory. The
/// output does not depend on the distance.
std::string with_nearer_lines(const std::string& line) {
  Case c = parse_case(line);
  const std::map<std::string, int64_t> lengths = line_lengths(c);
  for (const auto& [key, value] : c.settings()) {
    if (!key->is_stride() || value.front() < 1 << 20) continue;
    const int64_t length = key->role == Key::Role::ld ? lengths.at(key->name) : 0;
    c.set_number(key->name, round_up(length + 1, 16) + value.front() % 16);
  }
  return to_text(c);
}

TEST(GpuOldCases, KeepTheirVerdictsAndDigests) {
  if (run_program("probe --device cuda --outputs 1").code == 77) GTEST_SKIP() << "no GPU";
  const Machine gpu = replay("--device cuda", {{"exact", 0, "amax"}}).machine;
  if (gpu.architecture != 90 || gpu.multiprocessors != 132 || gpu.mma_model == "mma-apart") {
    GTEST_SKIP()
        << "the digests are those of an sm_90 with 132 multiprocessors, and not of CUDA 12.6";
  }
  std::vector<SavedCase> cases = saved_cases();
  for (SavedCase& saved : cases) saved.line = with_nearer_lines(saved.line);
  expect_the_same(cases, replay("--device cuda --jobs 4", cases));
}

TEST(OldCommands, KeepTheirExitCodes) {
  const Scratch scratch;
  const std::string setting = "export CUDA_VISIBLE_DEVICES= FILES=" + kFiles +
                              " OUT=" + scratch.path() + " PLUGIN=" + built_file("v1_plugin.so");
  int commands = 0;
  for_each_line(kFiles + "/commands.txt", [&](std::string_view line) {
    const std::vector<std::string> fields = split_at('|', line);
    const ProgramRun run = run_program(fields.at(2), setting + ";");
    EXPECT_EQ(run.code, std::stoi(fields[0])) << line << "\n" << run.output;
    EXPECT_THAT(run.output, testing::HasSubstr(content_of(fields[1]))) << line;
    ++commands;
  });
  EXPECT_GE(commands, 20);
}

TEST(GpuOldPlugin, IsExact) {
  if (run_program("probe --device cuda --outputs 1").code == 77) GTEST_SKIP() << "no GPU";
  const ProgramRun run =
      run_program("run --seed 1 --cases 300 --save '' --plugin " + built_file("v1_tiled_gemm.so"));
  EXPECT_EQ(run.code, 0) << run.output;
}

}  // namespace
}  // namespace fp8check::harness
