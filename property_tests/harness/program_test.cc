// The program as a user runs it: its exit codes, and the files that it writes.
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>

#include "base/errors.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

constexpr const char* kExample = "examples/cublaslt_h100.safetensors";

class Program : public testing::Test {
 protected:
  /// The exit code. Any GPU is hidden, so that these tests mean the same everywhere.
  int run(const std::string& arguments, const std::string& prefix = "") {
    const ProgramRun ran = run_program(arguments, "CUDA_VISIBLE_DEVICES= " + prefix);
    output = ran.output;
    return ran.code;
  }

  [[nodiscard]] std::string contents(const std::string& name) const {
    return read_file(scratch.path(name), 1 << 26);
  }

  Json record_of(const std::string& arguments) {
    EXPECT_EQ(
        run("run --seed 5 --max-work 2e6 --json " + scratch.path("run.json") + " " + arguments),
        kExitExact)
        << output;
    return Json::parse(contents("run.json"));
  }

  Scratch scratch;
  std::string output;
};

TEST_F(Program, RunsOnTheEmulatorAndSaysSo) {
  const Json record = record_of("--cases 40 --junit " + scratch.path("run.xml"));
  EXPECT_THAT(output, testing::StartsWith("seed    5\ndevice  the CPU emulator"));
  EXPECT_EQ(record["format_version"], 2);
  EXPECT_EQ(record["summary"]["cases"], 40);
  EXPECT_EQ(record["summary"]["exact"], 40);
  EXPECT_THAT(contents("run.xml"), HasSubstr(R"(tests="40" failures="0")"));
}

TEST_F(Program, FitsARunOnOneScreenUnlessAskedForItsClasses) {
  record_of("--cases 16");
  EXPECT_LE(std::ranges::count(output, '\n'), 30) << output;
  EXPECT_THAT(output, testing::ContainsRegex("NEVER HIT.*\n  gemm_portable, [0-9]+ of [0-9]+: "));
  record_of("--cases 16 --classes");
  EXPECT_THAT(output, HasSubstr("gemm_portable: cases in each class and path"));
  EXPECT_THAT(output, HasSubstr("production several waves"));
}

TEST_F(Program, PrintsWhereItsHeadersAre) {
  ASSERT_EQ(run("--include-dir"), kExitExact);
  EXPECT_TRUE(std::filesystem::exists(output.substr(0, output.size() - 1) + "/fp8check/plugin.h"));
}

TEST_F(Program, HasEveryKeyInTheManual) {
  const std::string table = read_file("docs/cases.md", 1 << 20);
  ASSERT_EQ(run("list"), kExitExact);
  const std::regex key_line(R"(\n  (\w+\.)?(\w+) +[\w,-]+  +\w)");
  const std::string keys = output.substr(output.find("Keys of"));
  int found = 0;
  for (std::sregex_iterator key(keys.begin(), keys.end(), key_line), end; key != end; ++key) {
    const std::string name = ((*key)[1].matched ? "." : "`") + (*key)[2].str() + "`";
    EXPECT_NE(table.find(name), std::string::npos) << key->str();
    ++found;
  }
  EXPECT_GT(found, 200);
}

TEST_F(Program, HasShardsThatTogetherAreTheRun) {
  std::string shards;
  for (const std::string number : {"3", "1", "2"}) {
    record_of("--cases 20 --shard " + number + "/3");
    shards += " " + scratch.file(number, contents("run.json"));
    EXPECT_EQ(run("report --check --json " + scratch.path("merged") + shards),
              number == "2" ? 0 : 1);
  }
  const Json merged = Json::parse(contents("merged"));
  const Json whole = record_of("--cases 20 --jobs 1");
  for (const char* key : {"seed", "shard", "summary", "coverage", "cases"})
    EXPECT_EQ(merged.at(key), whole.at(key)) << key;
}

TEST_F(Program, ComparesTwoRunsAndCatchesAPlantedBit) {
  record_of("--cases 8");
  const std::string compare =
      "compare " + scratch.file("base", contents("run.json")) + " " + scratch.path("run.json");
  Json next = record_of("--cases 8");
  EXPECT_EQ(run(compare), kExitExact) << output;
  const std::string digest = next["cases"][5]["digest"];
  next["cases"][5]["digest"] = digest.substr(0, 15) + (digest.back() == '0' ? "1" : "0");
  write_file(scratch.path("run.json"), next.dump());
  EXPECT_EQ(run(compare), kExitWrong);
  EXPECT_THAT(output, HasSubstr("regression: bit drift (1)"));
  EXPECT_EQ(run(compare + " --allow drift,missing"), kExitExact);
  EXPECT_EQ(run(compare + " --markdown " + scratch.path("base")), kExitUsage);
}

TEST_F(Program, ComparesAndReportsAMillionCasesInTwoGigabytes) {
  std::ofstream file(scratch.path("million"));
  file << R"({"format_version":1,"cases":[)";
  for (int i = 0; i < 1'000'000; ++i) {
    file << (i > 0 ? "," : "") << R"({"case":"gemm seed=)" << i << R"(","verdict":")"
         << (i % 10 == 0 ? "wrong" : "exact") << R"("})";
  }
  file << "]}" << std::flush;
  const std::string million = " " + scratch.path("million");
  const std::string limited = "prlimit --data=2000000000";
  EXPECT_EQ(run("compare" + million + million, limited), kExitExact) << output;
  EXPECT_THAT(output, HasSubstr("still failing: 100000"));
  EXPECT_EQ(run("report --html " + scratch.path("page") + million, limited), kExitExact) << output;
  EXPECT_THAT(contents("page"), HasSubstr("wrong: 100000 of 1000000 cases"));
  EXPECT_LT(contents("page").size(), 1U << 20);
}

TEST_F(Program, ReplaysTheCasesOfARun) {
  const Json first = record_of("--cases 12");
  std::string lines;
  for (const Json& entry : first["cases"]) lines += entry["case"].get<std::string>() + "\n";
  ASSERT_EQ(run("replay " + scratch.file("cases", lines) + " --json " + scratch.path("again.json")),
            kExitExact);
  EXPECT_EQ(Json::parse(contents("again.json"))["cases"], first["cases"]);
}

TEST_F(Program, LeavesARecordWhenInterrupted) {
  EXPECT_EQ(run("run --time 100 --json " + scratch.path("run.json"),
                "timeout --preserve-status -s INT 2"),
            kExitWrong);
  const Json record = Json::parse(contents("run.json"));
  EXPECT_EQ(record["interrupted"], true);
  EXPECT_EQ(record["summary"]["cases"], record["cases"].size());
}

TEST_F(Program, LeavesARecordAndTheOlderOneWhenKilled) {
  const std::string path = scratch.file("run.json", "older");
  run("run --time 100 --max-work 1e6 --json " + path + " & timeout 60 sh -c 'while grep -q older " +
      path + "; do sleep 0.1; done'; kill -KILL $!");
  const Json record = Json::parse(contents("run.json"));
  EXPECT_EQ(record["interrupted"], true);
  EXPECT_EQ(record["summary"]["cases"], record["cases"].size());
  EXPECT_EQ(contents("run.json.old"), "older");
}

TEST_F(Program, FlagsAKnownFailureThatPasses) {
  EXPECT_EQ(run("replay amax --known-failures " + scratch.file("known", "amax *")), kExitExact);
  EXPECT_THAT(output, HasSubstr("unexpected pass of a known failure: amax *"));
}

TEST_F(Program, FailsIfNothingWasChecked) {
  EXPECT_EQ(run("run --cases 0"), kExitWrong);
  EXPECT_EQ(run("replay gemm tile.m=7"), kExitWrong);
  EXPECT_THAT(output, HasSubstr("nothing was checked"));
}

TEST_F(Program, ExitsWith77WithoutTheGpuItWasAskedFor) {
  for (const char* arguments : {"run --device cuda", "replay --device cuda amax", "bench",
                                "run --kernel cublaslt", "sanitize amax"}) {
    EXPECT_EQ(run(arguments), kExitNoGpu) << arguments;
  }
}

TEST_F(Program, ExitsWith2OnBadUsage) {
  for (const char* arguments : {"",
                                "frobnicate",
                                "run --cases -1",
                                "run --cases 5 --time 5",
                                "run --time nan",
                                "run --seed 1 --shard 0/2",
                                "run --shard 1/2",
                                "run --kernel nothing",
                                "run --device tpu",
                                "run --json /absent/run.json",
                                "replay 'gemm m=x'",
                                "replay 'amax kernel=quantize'",
                                "replay absent.txt",
                                "verify absent.safetensors",
                                "verify README.md",
                                "verify examples",
                                "bench --suite nothing",
                                "bench --serve",
                                "bench --serve --case amax",
                                "compare README.md README.md",
                                "report absent.json",
                                "sanitize --tool lint amax",
                                "run --known-failures README.md"}) {
    EXPECT_EQ(run(arguments), kExitUsage) << arguments << "\n" << output;
  }
}

TEST_F(Program, GivesEachVerdictItsExitCode) {
  EXPECT_EQ(run(std::string("verify ") + kExample), kExitExact);
  EXPECT_EQ(run(std::string("verify --arithmetic wgmma/fast ") + kExample), kExitWrong);
  EXPECT_EQ(run(std::string("verify --arithmetic fastest ") + kExample), kExitUsage);

  std::string bytes = read_file(kExample, 1 << 20);
  uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, bytes.data(), sizeof header_bytes);
  const size_t out =
      8 + header_bytes +
      Json::parse(bytes.substr(8, header_bytes))["out"]["data_offsets"][0].get<size_t>();
  bytes[out] ^= 1;
  EXPECT_EQ(run("verify " + scratch.file("last_bit", bytes)), kExitBounded);
  EXPECT_EQ(run("verify --accept bounded " + scratch.path("last_bit")), kExitExact);
  bytes[out + 3] ^= 0x10;
  EXPECT_EQ(run("verify --accept bounded " + scratch.file("exponent", bytes)), kExitWrong);
}

TEST_F(Program, ProbesAndRecordsVectors) {
  EXPECT_EQ(run("probe --arch sm_89 --outputs 1000 --record " + scratch.path("vectors")),
            kExitExact);
  EXPECT_EQ(run("verify " + scratch.path("vectors/sm89_mma_e5m2_e4m3.safetensors")), kExitExact);
  EXPECT_THAT(output, HasSubstr("under mma-ada/fast"));
}

TEST_F(Program, ListsItsKernels) {
  EXPECT_EQ(run("list"), kExitExact);
  EXPECT_THAT(output, testing::AllOf(HasSubstr("gemm_hopper"), HasSubstr("a.layout")));
}

}  // namespace
}  // namespace fp8check::harness
