// All that the core derives from an Operation, shown on one that it was not written for.
#include <gmock/gmock.h>

#include <thread>

#include "adapters/plugin_call.h"
#include "base/errors.h"
#include "base/scratch.h"
#include "engine/campaign.h"
#include "engine/workers.h"
#include "harness/toy_operation.h"
#include "judge/heartbeat.h"
#include "model/classes.h"
#include "model/result_file.h"

namespace fp8check::harness::toy {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr double kWork = 1e6;

Outcome outcome_of(const Subject& kernel, const std::string& keys) {
  return check(kernel, parse("segment_sum " + keys), *open_host());
}

Subject writing(uint32_t value, int64_t item, int64_t row, int64_t col) {
  return subject([=](const Call& call) { element(*call.find("out"), item, row, col) = value; });
}

TEST(ToyOperation, GetsItsKeysFromItsTensors) {
  std::vector<std::string> placing;
  for (const KeyPtr& key : operation().keys) {
    if (key->places_a_tensor()) placing.push_back(key->name);
  }
  EXPECT_THAT(placing, ElementsAre("x.layout", "x.ld", "x.gap", "x.offset", "out.ld", "out.gap",
                                   "out.offset"));
  EXPECT_THAT([] { parse("segment_sum lengths=2,3 x.layout=col x.ld=4"); },
              ThrowsMessage<InputError>(HasSubstr("x.ld=4 is less than the 5")));
}

TEST(ToyOperation, HasAListInItsLine) {
  const std::string line = "segment_sum items=2 width=3 lengths=4,0,1 out.gap=1";
  EXPECT_THAT(parse(line)[kLengths], ElementsAre(4, 0, 1));
  EXPECT_EQ(to_text(parse(line)), line);
  for (const std::string list : {"1,,2", "1,101", "1,", ""}) {
    EXPECT_THAT([&] { parse("segment_sum lengths=" + list); },
                ThrowsMessage<InputError>(HasSubstr("a list of 0 to 100")));
  }
}

TEST(ToyOperation, PassesARightKernelInEveryClass) {
  const Subject right = subject();
  const auto host = open_host();
  std::vector<CaseClass> missed = classes_for(right);
  EXPECT_THAT(missed, Contains(testing::Field(&CaseClass::group, "out.gap")));
  for (int seed = 0; seed < 500; ++seed) {
    const Case c = right.generate(Random(seed), kWork);
    EXPECT_EQ(check(right, c, *host).detail, "") << to_text(c);
    std::erase_if(missed, [&](const CaseClass& each) { return each.holds(c); });
  }
  for (const CaseClass& each : missed) ADD_FAILURE() << each.group << " " << each.name;
}

TEST(ToyOperation, KeepsASeedsOtherChoicesWhenItGainsAKey) {
  constexpr KeyName<int64_t> kNew{"unroll"};
  const Operation later = make_operation({number_key(kNew, 0, 8).one_of({1, 2, 8})});
  const GeneratorHints hints{operation().interface.edges};
  for (int seed = 0; seed < 200; ++seed) {
    Case c = generate(Case(later), hints, Random(seed), kWork);
    ASSERT_NE(c[kNew], 0);
    c.set(kNew, 0);
    EXPECT_EQ(to_text(c), to_text(generate(Case(operation()), hints, Random(seed), kWork)));
  }
}

TEST(ToyOperation, HoldsEachElementToItsDuty) {
  const std::string keys = "items=2 width=3 lengths=4,0 out.gap=1";
  EXPECT_EQ(outcome_of(writing(0, 1, 0, 2), keys).failure, Failure::wrong_bits);
  EXPECT_THAT(outcome_of(writing(0, 1, 1, 2), keys).detail,
              HasSubstr("element 2 of line 1 of item 1 of out, which must stay,"));
  EXPECT_THAT(outcome_of(writing(0, 0, 3, 0), keys).detail,
              HasSubstr("the gap after item 0 of out"));
  const Outcome unspecified = outcome_of(writing(0, 1, 2, 2), keys);
  EXPECT_EQ(unspecified.verdict, Verdict::exact);
  EXPECT_EQ(unspecified.digest, outcome_of(subject(), keys).digest);
  EXPECT_NE(unspecified.digest, outcome_of(subject(), keys + " seed=1").digest);
}

TEST(ToyOperation, HasItsListShrunkInWorkers) {
  const Subject faulty = subject([](const Call& call) {
    const Value lengths = call.spec[kLengths];
    if (call.spec[kItems] > 1 && call.spec[kWidth] > 0 && lengths.size() > 1 && lengths[1] > 2) {
      ++element(*call.find("out"), 1, 1, 0);
    }
  });
  struct : CampaignObserver {
    bool finished(const Finished& each) override { return each.outcome.verdict == Verdict::wrong; }
    void shrunk(const Finished& /*first*/, const Shrunk& each) override {
      line = to_text(each.job.spec);
    }
    std::string line;
  } observer;
  WorkerPool pool(Target::inspect({DeviceChoice::Kind::cpu}), 1, Seconds(20));
  const Case c = parse("segment_sum items=3 width=9 lengths=5,7,1,0 x.layout=col out.gap=3 seed=4");
  run_campaign(pool, jobs_in({{0, &faulty, c}}), observer);
  EXPECT_EQ(observer.line, "segment_sum items=2 width=1 lengths=0,3");
}

TEST(ToyOperation, HasDomainsOnEveryNumberOfAList) {
  const Domain domain(Case(operation()), "lengths%4 x.gap=0 unchecked");
  EXPECT_EQ(domain.terms_broken_by(parse("segment_sum lengths=4,6")), "lengths%4");
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    Case c = subject().generate(random, kWork);
    domain.steer(c, random);
    for (const int64_t length : c[kLengths]) EXPECT_EQ(length % 4, 0) << to_text(c);
  }
}

TEST(ToyOperation, ReachesAPluginAndAResultFile) {
  const auto host = open_host();
  Trial trial(parse("segment_sum items=2 width=3 lengths=4,0,1 x.layout=col x.ld=8 x.gap=1"),
              *host);
  const PluginCall arguments(trial.call(trial.spec()), nullptr);
  const fp8check_call call = arguments.get();
  const fp8check_argument& x = *fp8check_find_tensor(&call, "x");
  EXPECT_EQ(x.type, FP8CHECK_I32);
  EXPECT_THAT(Shape(x.shape, x.shape + x.rank), ElementsAre(2, 5, 3));
  EXPECT_THAT(Shape(x.strides, x.strides + x.rank), ElementsAre(32, 1, 8));
  const fp8check_attribute& lengths = *fp8check_find_attribute(&call, "lengths");
  EXPECT_THAT(Value(lengths.numbers, lengths.numbers + lengths.count), ElementsAre(4, 0, 1));
  EXPECT_EQ(fp8check_find_attribute(&call, "seed"), nullptr);

  ASSERT_EQ(check(subject(), trial).verdict, Verdict::exact);
  const Scratch scratch;
  write_result_file(scratch.path("result"), trial.result());
  const Safetensors file = read_safetensors(scratch.path("result"));
  EXPECT_EQ(file.tensors.at("out").dtype, "I32");
  EXPECT_THAT(file.tensors.at("out").shape, ElementsAre(2, 4, 3));
}

TEST(Heartbeat, TellsASlowJudgeFromAHangInAWorkerWithItsOwnSubject) {
  Subject slow = subject();
  slow.judge = [](const CallResult& /*result*/, const Rerun& /*rerun*/) {
    for (int i = 0; i < 100; ++i) {
      std::this_thread::sleep_for(Seconds(0.02));
      heartbeat();
    }
    return Outcome();
  };
  const Subject hanging = subject([](const Call&) { std::this_thread::sleep_for(Seconds(2)); });
  // As Python starts them under isolate=True.
  const auto failure_of = [](const Subject& kernel) {
    const auto serve = [&](const Channel& parent) { serve_jobs(parent, *open_host(), &kernel); };
    WorkerPool pool([&] { return std::make_unique<Child>(serve); }, false, 1, Seconds(1));
    return pool.run({0, &kernel, parse("segment_sum")}).outcome.failure;
  };
  EXPECT_EQ(failure_of(slow), Failure::none);
  EXPECT_EQ(failure_of(hanging), Failure::hang);
}

}  // namespace
}  // namespace fp8check::harness::toy
