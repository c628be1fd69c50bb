// The hunt for mutants, on a kernel whose few mutants have known fates.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "cli/mutants/as_foreign.h"
#include "cli/mutants/mutant_hunt.h"
#include "ops/registry.h"
#include "planted/delayed_subject.h"
#include "planted/mutation_switch.h"

namespace fp8check::harness {
namespace {

enum Mutant : uint8_t {
  kSkipsTheLaunch,
  kNeverDiffers,
  kAvoidsAFastPath,
  kBreaksTheFastPathOnce,
  kCrashes,
  kHangs,
  kThrows,
  kRefusesOnce,
  kRefusesOften,
  kMutants,
};

constexpr int64_t kCases = 24;

Subject mutated_amax() {
  Subject subject = find_subject("amax");
  subject.prepare = [sound = subject.prepare](const Call& call) {
    return Prepared{{[launch = sound(call).launches.front(), rows = call.spec.number("rows")] {
      using mutation::deleted;
      if (deleted(kSkipsTheLaunch) || !mutation::forced<true>(kNeverDiffers, rows > 0)) {
        return LaunchStatus();
      }
      if (!deleted(kAvoidsAFastPath) && deleted(kBreaksTheFastPathOnce) && rows == 20) {
        return LaunchStatus();
      }
      if (deleted(kCrashes) && rows == 15) std::abort();
      if (deleted(kThrows) && rows == 11) throw std::length_error("a negative size");
      if (rows == 1 && deleted(kHangs)) pause();
      if ((deleted(kRefusesOnce) && rows == 9) || (deleted(kRefusesOften) && rows % 8 == 0)) {
        return LaunchStatus::refused("it is a mutant");
      }
      return launch();
    }}};
  };
  return subject;
}

std::vector<Job> jobs_for(const Subject& subject) {
  std::vector<Job> jobs;
  for (int64_t rows = 1; rows <= kCases; ++rows) {
    jobs.push_back(
        {0, &subject,
         subject.adopt(parse_case(fmt::format("amax rows={} cols=8 amax=overwrite", rows)))});
  }
  return jobs;
}

TEST(Mutants, MeetTheFatesThatTheyWouldAlone) {
  const Subject subject = mutated_amax();
  MutantHuntOptions options{kMutants, {}, 2, Seconds(3)};
  for (int mutant = 0; mutant < kMutants; ++mutant) options.tried.push_back(mutant);
  const MutantHunt hunt =
      hunt_mutants(Target::inspect({DeviceChoice::Kind::cpu}), jobs_for(subject), options);

  std::vector<std::string> fates;
  fates.reserve(hunt.fates.size());
  for (const auto& [differs_in, catcher] : hunt.fates) {
    fates.push_back(!catcher ? fmt::format("survived {}", differs_in)
                             : fmt::format("{} {}", name_of(catcher->outcome.verdict),
                                           name_of(catcher->outcome.failure)));
  }
  EXPECT_THAT(fates, testing::ElementsAre("wrong wrong bits", "survived 0", "survived 24",
                                          "wrong wrong bits", "wrong crash", "wrong hang",
                                          "wrong crash", "survived 24", "refused "));
  EXPECT_TRUE(hunt.false_alarms.empty());
}

TEST(Mutants, AreNotHiddenByThoseThatAreKeptApart) {
  Subject subject = find_subject("amax");
  subject.prepare = [sound = subject.prepare](const Call& call) {
    if (mutation::deleted(1) <= mutation::deleted(0)) return sound(call);  // Both are reached.
    return call.spec.number("rows") == kCases ? Prepared::ending_with({}) : sound(call);
  };
  const Target target = Target::inspect({DeviceChoice::Kind::cpu});
  MutantHuntOptions options{2, {0, 1}};
  EXPECT_FALSE(hunt_mutants(target, jobs_for(subject), options).fates[1].catcher);
  options.apart = {0};
  EXPECT_TRUE(hunt_mutants(target, jobs_for(subject), options).fates[1].catcher);
}

TEST(Mutants, AreNotCaughtByACaseThatFailsWithoutThem) {
  Subject subject = find_subject("amax");
  subject.prepare = [](const Call& /*call*/) {
    mutation::deleted(0);
    return Prepared::ending_with({});
  };
  const MutantHunt hunt =
      hunt_mutants(Target::inspect({DeviceChoice::Kind::cpu}), jobs_for(subject), {1, {0}});
  EXPECT_FALSE(hunt.fates[0].catcher);
  EXPECT_EQ(std::ssize(hunt.false_alarms), kCases);
}

TEST(Mutants, AForeignKernelLosesItsHintsAndStaysExact) {
  const Subject foreign = as_foreign(find_subject("gemm_hopper"));
  EXPECT_TRUE(foreign.keys.empty());
  EXPECT_EQ(foreign.hints.edges, foreign.operation->interface.edges);

  const std::unique_ptr<Device> device = Target::inspect({DeviceChoice::Kind::cpu}).open();
  const Case c = foreign.adopt(parse_case("gemm m=5 n=9 k=200 accumulation=fast a.layout=col"));
  EXPECT_EQ(foreign.terms_broken_by(c), "");
  const Outcome outcome = check(foreign, c, *device);
  EXPECT_EQ(outcome.verdict, Verdict::exact) << outcome.detail;
  EXPECT_TRUE(outcome.paths.empty());
}

TEST(Mutants, OurDelayedScalingIsExactAsAForeignKernel) {
  const Subject foreign = delayed_as_foreign(built_in_kernels(false));
  const std::unique_ptr<Device> device = Target::inspect({DeviceChoice::Kind::cpu}).open();
  for (const std::string settings : {"history=3 idle=yes", "history=2 margin=1 warm_start=yes"}) {
    const Case c =
        parse_case("delayed_quantize rows=3 cols=40 steps=12 " + settings, {&foreign, 1});
    const Outcome outcome = check(foreign, foreign.adopt(c), *device);
    EXPECT_EQ(outcome.verdict, Verdict::exact) << outcome.detail;
  }
}

}  // namespace
}  // namespace fp8check::harness
