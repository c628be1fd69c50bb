// The harness on kernels that are broken on purpose.
#include "engine/campaign.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "base/scratch.h"
#include "judge/judge_product.h"
#include "ops/gemm/gemm.h"
#include "ops/gemm/result_file.h"
#include "record/json.h"
#include "report/run_log.h"
#include "support/on_device.h"

namespace fp8check::harness {
namespace {

using testing::HasSubstr;
using Sabotage = std::function<void(const kernels::GemmArgs&, Device&)>;

/// The portable GEMM, followed by `sabotage` wherever K is above 100.
Subject sabotaged(const Sabotage& sabotage) {
  Subject subject = find_subject("gemm_portable");
  subject.prepare = [sabotage, real = subject.prepare](Trial& trial) {
    Prepared prepared = real(trial);
    prepared.launches = {[&trial, sabotage, launch = prepared.launches.front()] {
      const kernels::Status status = launch();
      const kernels::GemmArgs& args = static_cast<GemmTrial&>(trial).args();
      if (args.k > 100 && args.m > 0 && args.n > 0) sabotage(args, trial.device());
      return status;
    }};
    return prepared;
  };
  return subject;
}

void flip(const void* base, int64_t offset) {
  static_cast<uint8_t*>(const_cast<void*>(base))[offset] ^= 1;
}

struct Report {
  CampaignResult result;
  std::string text;
};

Report run(const Subject& subject, const Target& target, int64_t cases,
           const CampaignOptions& options) {
  std::ostringstream out;
  int64_t index = 0;
  const auto next = [&]() -> std::optional<Job> {
    if (index == cases) return std::nullopt;
    return generate_job({&subject}, target.info, 1, index++, 2e6);
  };
  CampaignResult result = run_campaign(target, {&subject}, next, options, out, out);
  return {std::move(result), out.str()};
}

Report run(const Subject& subject, const CampaignOptions& options = {.workers = 2}) {
  return run(subject, Target::inspect({DeviceChoice::Kind::cpu}), 24, options);
}

constexpr const char* kMinimal = "'gemm m=1 n=1 k=101 kernel=gemm_portable'";

/// The other cases still ran, and the failure came out as small as it can be.
void expect_contained(const Report& report, const std::string& cause) {
  EXPECT_EQ(report.result.tally.cases(), 24);
  EXPECT_GT(report.result.tally.count(Verdict::exact), 0);
  EXPECT_GT(report.result.tally.count(Verdict::wrong), 0);
  EXPECT_THAT(report.text, HasSubstr(kMinimal));
  EXPECT_THAT(report.text, HasSubstr(cause));
}

TEST(Campaign, ShrinksAWrongBitAndSavesIt) {
  const Scratch scratch;
  const Report report = run(sabotaged([](auto& args, Device&) { flip(args.out.data, 0); }),
                            {.workers = 2, .save_directory = scratch.path()});
  expect_contained(report, "out[0,0]: expected");
  const ResultFile saved = read_result_file(*std::filesystem::directory_iterator(scratch.path()));
  EXPECT_EQ(saved.result.problem.k(), 101);
  EXPECT_EQ(
      judge_declared(saved.result, reference::parse_arithmetic("mma-hopper/promote128")).verdict,
      Verdict::wrong);
}

TEST(Campaign, SurvivesAndShrinksACrash) {
  expect_contained(run(sabotaged([](auto&, Device&) { std::raise(SIGSEGV); })),
                   "crashed with signal 11");
}

TEST(Campaign, SurvivesAndShrinksAHang) {
  expect_contained(
      run(sabotaged([](auto&, Device&) { pause(); }), {.workers = 4, .timeout = Seconds(0.4)}),
      "it hung");
}

// A death test runs first, and so before this process has touched the GPU and can no longer fork.
TEST(GpuCampaignDeathTest, SurvivesAndShrinksAStickyError) {
  const Target target = Target::inspect({});
  if (!target.info.is_gpu) GTEST_SKIP() << "no GPU: " << target.why_no_gpu;
  const Subject subject = sabotaged([](kernels::GemmArgs args, Device& device) {
    args.kernel = kernels::GemmKernel::portable;
    args.out.data = std::bit_cast<void*>(uintptr_t{256});
    static_cast<void>(device.kernels().gemm(args, device.stream()));
  });
  std::ostringstream out;
  std::vector<Job> jobs{{2, &subject, parse_case("gemm k=7")},
                        {1, &subject, parse_case("gemm m=1 n=2 k=101")},
                        {0, &subject, parse_case("gemm k=9")}};
  const auto next = [&]() -> std::optional<Job> {
    if (jobs.empty()) return std::nullopt;
    const Job job = jobs.back();
    jobs.pop_back();
    return job;
  };
  const CampaignResult result = run_campaign(target, {&subject}, next, {}, out, out);
  EXPECT_EQ(result.tally.count(Verdict::exact), 2);
  EXPECT_THAT(out.str(),
              HasSubstr("'gemm m=1 n=1 k=101'\nthe kernel faulted: an illegal memory access"));
}

TEST(Campaign, FallsBackToExactSumsAndTheBoundOnAnUnknownGpu) {
  const reference::InstructionRule unknown{0, 16, 16, false, false};
  const Target target =
      Target::inspect({DeviceChoice::Kind::cpu, {.architecture = 100, .mma_rule = unknown}});
  EXPECT_THAT(target.describe(), HasSubstr("fits NO known model"));

  const Report honest = run(find_subject("gemm_portable"), target, 60, {.workers = 2});
  EXPECT_EQ(honest.result.tally.count(Verdict::wrong), 0) << honest.text;
  EXPECT_GE(honest.result.tally.count(Verdict::exact), 30);
  EXPECT_GT(honest.result.tally.count(Verdict::bounded), 0);

  const Subject one_bit_off = sabotaged([](auto& args, Device&) { flip(args.out.data, 0); });
  EXPECT_GT(run(one_bit_off, target, 24, {.workers = 2, .shrink = false})
                .result.tally.count(Verdict::wrong),
            0);
}

TEST(Campaign, ShowsWhatItNeverHit) {
  EXPECT_THAT(run(find_subject("amax")).result.tally.describe_coverage(), HasSubstr("NEVER HIT"));
}

TEST(Campaign, RecordsAFailuresMapWithItsTile) {
  const Subject subject = sabotaged([](auto& args, Device&) { flip(args.out.data, 2 * 139 + 1); });
  std::optional<Job> job = Job{0, &subject, parse_case("gemm m=2 n=140 k=128 tile.m=64")};
  std::ostringstream out;
  const CampaignResult result = run_campaign(
      Target::inspect({DeviceChoice::Kind::cpu}), {&subject},
      [&] { return std::exchange(job, std::nullopt); }, {.shrink = false}, out, out);
  const Record record = parse_record(to_json(record_of({}, result)));
  const ErrorMap& map = record.cases.at(0).judgement.maps.at(0);
  EXPECT_EQ(std::tuple(map.rows, map.cols, map.cell_cols, map.tile_rows, map.tile_cols),
            std::tuple(2, 140, 4, 64, 128));
  EXPECT_THAT(map.cells, testing::ElementsAre(std::string(34, '0') + "2", std::string(35, '0')));
}

TEST(Campaign, DoesNotShrinkAKnownFailure) {
  const Report report = run(sabotaged([](auto& args, Device&) { flip(args.out.data, 0); }),
                            {.workers = 2, .is_known = [](const Entry&) { return true; }});
  EXPECT_GT(report.result.tally.count(Verdict::wrong), 0);
  EXPECT_THAT(report.text, testing::Not(HasSubstr("Shrunk")));
}

std::string damage_of(const Sabotage& sabotage, const std::string& keys = "") {
  const auto device = open_emulator({});
  identify_instructions(*device);
  const Outcome outcome =
      check(sabotaged(sabotage), parse_case("gemm m=4 n=8 k=128 " + keys), *device);
  EXPECT_EQ(outcome.verdict, Verdict::wrong);
  return outcome.detail;
}

TEST(Guards, CatchEveryStrayWrite) {
  const auto at = [](int64_t offset) {
    return [=](auto& args, Device&) { flip(args.out.data, offset); };
  };
  EXPECT_THAT(damage_of(at(-1)), HasSubstr("the guard 1 bytes before out"));
  EXPECT_THAT(damage_of(at(64)), HasSubstr("the guard 0 bytes past the end of out"));
  EXPECT_THAT(damage_of(at(16), "out.ld=9"), HasSubstr("the padding after line 0 of out"));
  EXPECT_THAT(damage_of(at(3999999), "out.ld=1000000"),
              HasSubstr("the padding after line 1 of out"));
  EXPECT_THAT(damage_of([](auto& args, Device&) { flip(args.b.data, 130); }),
              HasSubstr("element 2 of line 1 of b, an input"));
}

TEST(Guards, MapTheWrongElements) {
  const auto last_row = [](auto& args, Device&) {
    for (int col = 2; col < 8; ++col) flip(args.out.data, 2 * (24 + col) + 1);
  };
  EXPECT_THAT(damage_of(last_row),
              testing::AllOf(HasSubstr("6 of 32 elements differ from mma-hopper/promote128"),
                             HasSubstr("2 ........\n         3 ..######\n")));
}

TEST(Guards, ExposeAKernelThatDoesNothingOrRefusesAfterWriting) {
  const auto device = open_emulator({});
  identify_instructions(*device);
  GemmTrial trial(parse_case("gemm"), *device);
  const Prepared real = find_subject("gemm_portable").prepare(trial);
  ASSERT_TRUE(is_exact(execute(trial, [] { return kernels::Status{}; })));
  EXPECT_EQ(trial.judge(real.arithmetic).verdict, Verdict::wrong);
  const auto too_late = [&] {
    static_cast<void>(real.launches.front()());
    return kernels::Status{kernels::Status::Code::invalid_argument};
  };
  EXPECT_THAT(execute(trial, too_late).detail, HasSubstr("though the call was refused"));
}

}  // namespace
}  // namespace fp8check::harness
