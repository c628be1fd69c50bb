// The harness on kernels that are broken on purpose.
#include "engine/campaign.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "base/scratch.h"
#include "engine/workers.h"
#include "judge/judge_product.h"
#include "ops/gemm/subjects.h"
#include "record/json.h"
#include "record/origin.h"
#include "report/run_log.h"
#include "support/gemm_inputs.h"
#include "support/on_device.h"

namespace fp8check::harness {
namespace {

using testing::HasSubstr;
using Sabotage = std::function<void(const kernels::GemmArgs&, const Call&)>;

/// The portable GEMM, followed by `sabotage` wherever K is above 100.
Subject sabotaged(const Sabotage& sabotage) {
  Subject subject = find_subject("gemm_portable");
  subject.prepare = [sabotage, real = subject.prepare](const Call& call) {
    Prepared prepared = real(call);
    prepared.launches = {[call, sabotage, launch = prepared.launches.front()] {
      LaunchStatus status = launch();
      const kernels::GemmArgs args = gemm_args(call);
      if (args.k > 100 && args.m > 0 && args.n > 0) sabotage(args, call);
      return status;
    }};
    return prepared;
  };
  return subject;
}

void flip(const void* base, int64_t offset) {
  static_cast<uint8_t*>(const_cast<void*>(base))[offset] ^= 1;
}

struct RunSettings {
  int workers = 2;
  Seconds timeout{20};
  CampaignOptions campaign = {};
  RunLogOptions log = {};
};

struct Report {
  Tally tally;
  Record record;
  std::string text;
};

Report run(const Subject& subject, const Target& target, const std::vector<Job>& jobs,
           const RunSettings& settings) {
  std::ostringstream out;
  RunLog log(begin_record(target.info), target.info, {&subject}, settings.log, out, out);
  WorkerPool pool(target, settings.workers, settings.timeout);
  log.conduct(pool, jobs_in(jobs), settings.campaign);
  return {log.tally(), log.record(), out.str()};
}

Report run(const Subject& subject, const Target& target, int64_t cases,
           const RunSettings& settings) {
  std::vector<Job> jobs;
  while (std::ssize(jobs) < cases)
    jobs.push_back(generate_job({&subject}, target.info, 1, std::ssize(jobs), 2e6));
  return run(subject, target, jobs, settings);
}

Report run(const Subject& subject, const RunSettings& settings = {}) {
  return run(subject, Target::inspect({DeviceChoice::Kind::cpu}), 24, settings);
}

constexpr const char* kMinimal = "'gemm m=1 n=1 k=101 kernel=gemm_portable'";

/// The other cases still ran, and the failure came out as small as it can be.
void expect_contained(const Report& report, const std::string& cause) {
  EXPECT_EQ(report.tally.cases(), 24);
  EXPECT_GT(report.tally.count(Verdict::exact), 0);
  EXPECT_GT(report.tally.count(Verdict::wrong), 0);
  EXPECT_THAT(report.text, HasSubstr(kMinimal));
  EXPECT_THAT(report.text, HasSubstr(cause));
}

TEST(Campaign, ShrinksAWrongBitAndSavesIt) {
  const Scratch scratch;
  const Report report = run(sabotaged([](auto& args, const Call&) { flip(args.out.data, 0); }),
                            {.workers = 2, .campaign = {.save_directory = scratch.path()}});
  expect_contained(report, "out[0,0]: expected");
  const ResultFile saved = read_result_file(*std::filesystem::directory_iterator(scratch.path()));
  EXPECT_EQ(saved.result.problem.k(), 101);
  EXPECT_EQ(
      judge_declared(saved.result, reference::parse_arithmetic("mma-hopper/promote128")).verdict,
      Verdict::wrong);
}

TEST(Campaign, SurvivesAndShrinksACrash) {
  expect_contained(run(sabotaged([](auto&, const Call&) { std::raise(SIGSEGV); })),
                   "crashed with signal 11");
}

TEST(Campaign, SurvivesAndShrinksAHang) {
  expect_contained(
      run(sabotaged([](auto&, const Call&) { pause(); }), {.workers = 4, .timeout = Seconds(0.4)}),
      "it hung");
}

// A death test runs first, and so before this process has touched the GPU and can no longer fork.
TEST(GpuCampaignDeathTest, SurvivesAndShrinksAStickyError) {
  const Target target = Target::inspect({});
  if (!target.info.is_gpu) GTEST_SKIP() << "no GPU: " << target.why_no_gpu;
  const Subject subject = sabotaged([](kernels::GemmArgs args, const Call& call) {
    args.kernel = kernels::GemmKernel::portable;
    args.out.data = std::bit_cast<void*>(uintptr_t{256});
    static_cast<void>(built_in_kernels(true).gemm(args, call.stream));
  });
  const std::vector<Job> jobs{{0, &subject, parse_case("gemm k=9")},
                              {1, &subject, parse_case("gemm m=1 n=2 k=101")},
                              {2, &subject, parse_case("gemm k=7")}};
  const Report report = run(subject, target, jobs, {.workers = 1});
  EXPECT_EQ(report.tally.count(Verdict::exact), 2);
  EXPECT_EQ(report.record.cases.at(1).failure, "bounds");
  EXPECT_THAT(report.text,
              HasSubstr("'gemm m=1 n=1 k=101'\nthe kernel faulted: an illegal memory access"));
}

TEST(Campaign, FallsBackToExactSumsAndTheBoundOnAnUnknownGpu) {
  const reference::InstructionRule unknown{0, 16, 16, false, false};
  const Target target =
      Target::inspect({DeviceChoice::Kind::cpu, {.architecture = 100, .mma_rule = unknown}});
  EXPECT_THAT(target.describe(), HasSubstr("fits NO known model"));

  const Report honest = run(find_subject("gemm_portable"), target, 60, {.workers = 2});
  EXPECT_EQ(honest.tally.count(Verdict::wrong), 0) << honest.text;
  EXPECT_GE(honest.tally.count(Verdict::exact), 30);
  EXPECT_GT(honest.tally.count(Verdict::bounded), 0);

  const Subject one_bit_off = sabotaged([](auto& args, const Call&) { flip(args.out.data, 0); });
  EXPECT_GT(run(one_bit_off, target, 24, {.log = {.shrinks = false}}).tally.count(Verdict::wrong),
            0);
}

TEST(Campaign, FindsTheModelOfCuda126AndGivesAnH200sDigestsUnderIt) {
  const Target target = Target::inspect(
      {DeviceChoice::Kind::cpu, {.mma_rule = rule_of(reference::Instruction::mma_apart)}});
  EXPECT_THAT(target.describe(), HasSubstr("mma.sync follows the mma-apart model"));
  const std::map<std::string, uint64_t> recorded{
      {"gemm m=256 n=13 k=768 a.type=e5m2 a.layout=col out.type=f32 seed=249506",
       16904826455573557610U},
      {"gemm m=128 n=128 k=678 out.type=f32 scaling=row bias=bf16 values=wide seed=459908",
       4465324940797274057U},
      {"gemm m=32 n=37 k=383 out.type=f32 accumulation=fast values=wide seed=767401",
       1939597831327769717U}};
  const Subject& portable = find_subject("gemm_portable");
  for (const auto& [line, digest] : recorded) {
    const Report report =
        run(portable, target, {{0, &portable, portable.adopt(parse_case(line))}}, {.workers = 1});
    EXPECT_EQ(report.tally.count(Verdict::exact), 1) << report.text;
    EXPECT_EQ(report.record.cases.at(0).digest, digest) << line;
  }
}

TEST(Campaign, ShowsWhatItNeverHit) {
  EXPECT_THAT(run(find_subject("amax")).tally.describe_coverage(), HasSubstr("NEVER HIT"));
}

TEST(Campaign, RecordsAFailuresMapWithItsTile) {
  const Subject subject =
      sabotaged([](auto& args, const Call&) { flip(args.out.data, 2 * 139 + 1); });
  const std::vector<Job> jobs{{0, &subject, parse_case("gemm m=2 n=140 k=128 tile.m=64")}};
  const Record record = parse_record(to_json(
      run(subject, Target::inspect({DeviceChoice::Kind::cpu}), jobs, {.log = {.shrinks = false}})
          .record));
  EXPECT_EQ(record.cases.at(0).failure, "wrong bits");
  const ErrorMap& map = record.cases.at(0).judgement.maps.at(0);
  EXPECT_EQ(std::tuple(map.rows, map.cols, map.cell_cols, map.tile_rows, map.tile_cols),
            std::tuple(2, 140, 4, 64, 128));
  EXPECT_THAT(map.cells, testing::ElementsAre(std::string(34, '0') + "2", std::string(35, '0')));
}

TEST(Campaign, DoesNotShrinkAKnownFailure) {
  const Report report = run(sabotaged([](auto& args, const Call&) { flip(args.out.data, 0); }),
                            {.log = {.is_known = [](const Entry&) { return true; }}});
  EXPECT_GT(report.tally.count(Verdict::wrong), 0);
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
    return [=](auto& args, const Call&) { flip(args.out.data, offset); };
  };
  EXPECT_THAT(damage_of(at(-1)), HasSubstr("the guard 1 bytes before out"));
  EXPECT_THAT(damage_of(at(64)), HasSubstr("the guard 0 bytes past the end of out"));
  EXPECT_THAT(damage_of(at(16), "out.ld=9"), HasSubstr("the padding after line 0 of out"));
  EXPECT_THAT(damage_of(at(3999999), "out.ld=1000000"),
              HasSubstr("the padding after line 1 of out"));
  EXPECT_THAT(damage_of([](auto& args, const Call&) { flip(args.b.data, 130); }),
              HasSubstr("element 2 of line 1 of b, an input"));
}

TEST(Guards, MapTheWrongElements) {
  const auto last_row = [](auto& args, const Call&) {
    for (int col = 2; col < 8; ++col) flip(args.out.data, 2 * (24 + col) + 1);
  };
  EXPECT_THAT(damage_of(last_row),
              testing::AllOf(HasSubstr("6 of 32 elements differ from mma-hopper/promote128"),
                             HasSubstr("2 ........\n         3 ..######\n")));
}

TEST(Guards, ExposeAKernelThatDoesNothingOrRefusesAfterWriting) {
  const auto device = open_emulator({});
  identify_instructions(*device);
  Trial trial(parse_case("gemm"), *device);
  const Prepared real = trial.prepare(find_subject("gemm_portable"));
  ASSERT_TRUE(is_exact(execute(trial, [] { return LaunchStatus(); })));
  EXPECT_EQ(trial.judge(real.rules).verdict, Verdict::wrong);
  const auto too_late = [&] {
    static_cast<void>(real.launches.front()());
    return LaunchStatus::refused("no");
  };
  EXPECT_THAT(execute(trial, too_late).detail, HasSubstr("though the call was refused"));
}

}  // namespace
}  // namespace fp8check::harness
