// What a campaign blames on a kernel, and what it does not.
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/stop_signals.h"
#include "engine/campaign.h"
#include "engine/workers.h"
#include "foreign/host_kernels.h"
#include "fp8check/check.h"
#include "ops/registry.h"

namespace fp8check::harness {
namespace {

using namespace std::chrono_literals;

Subject amax_that_first(const std::function<void(const Case&)>& act) {
  Subject subject = find_subject("amax");
  subject.prepare = [act, real = subject.prepare](const Call& call) {
    Prepared prepared = real(call);
    prepared.launches = {[act, c = call.spec, launch = prepared.launches.front()] {
      act(c);
      return launch();
    }};
    return prepared;
  };
  return subject;
}

Outcome in_a_worker(const Subject& subject) {
  WorkerPool pool(Target::inspect({DeviceChoice::Kind::cpu}), 1, Seconds(1));
  return pool.run({0, &subject, parse_case("amax")}).outcome;
}

TEST(Watchdog, DoesNotCountTheJudgesTime) {
  Subject subject = find_subject("amax");
  subject.judge = [](const CallResult& result, const Rerun& /*rerun*/) {
    std::this_thread::sleep_for(1500ms);
    return Outcome{result.spec.operation().judge(result, {})};
  };
  EXPECT_EQ(in_a_worker(subject).verdict, Verdict::exact);
  EXPECT_EQ(in_a_worker(amax_that_first([](const Case&) { pause(); })).failure, Failure::hang);
}

TEST(Watchdog, DoesNotCountSuspendedTime) {
  // The run is a process of its own, so that nothing stops this one.
  Child run([](const Channel& test) {
    const Subject subject = amax_that_first([run = getpid()](const Case&) {
      kill(run, SIGSTOP);
      std::this_thread::sleep_for(1500ms);
      kill(run, SIGCONT);
      std::this_thread::sleep_for(200ms);
    });
    test.send(std::string(name_of(in_a_worker(subject).verdict)));
  });
  EXPECT_EQ(run.channel().receive(), "exact");
}

struct Shrinker : CampaignObserver {
  std::optional<Shrunk> result;

  bool finished(const Finished& /*finished*/) override { return true; }
  void shrunk(const Finished& /*first*/, const Shrunk& shrunk) override { result = shrunk; }
};

TEST(Shrinking, EndsAtAStopSignalThoughACaseHangs) {
  Child run([](const Channel& test) {
    const Subject subject = amax_that_first([run = getpid()](const Case& c) {
      if (c == parse_case("amax rows=9 cols=64")) _exit(1);
      kill(run, SIGTERM);
      pause();
    });
    const StopSignals signals;
    WorkerPool pool(Target::inspect({DeviceChoice::Kind::cpu}), 1, Seconds(1e6));
    Shrinker shrinker;
    const CampaignEnd end =
        run_campaign(pool, jobs_in({{0, &subject, parse_case("amax rows=9 cols=64")}}), shrinker);
    test.send(end == CampaignEnd::stop_signal ? to_text(shrinker.result.value().job.spec) : "");
  });
  EXPECT_EQ(run.channel().receive(), "amax rows=9 cols=64");
}

TEST(HostKernel, ThatReadsPastItsScalesIsWrongAndTheProcessLives) {
  fp8check_kernel kernel = host_kernels::kGemm;
  kernel.gemm = [](const fp8check_gemm* g) {
    const auto* const scales = static_cast<const volatile float*>(g->scale_a.data);
    [[maybe_unused]] const float unused = g->scaling == FP8CHECK_ROW && g->m > 0 ? scales[63] : 0;
    return host_kernels::gemm<1>(g);
  };
  EXPECT_THAT(fp8check::check(kernel).text,
              testing::AllOf(testing::HasSubstr("gemm m=1 n=0 k=0 scaling=row fence=end"),
                             testing::HasSubstr("248 bytes past the end of scale_a")));
}

TEST(HostKernel, ThatRefusesMostOfItsDomainDoesNotPass) {
  static int calls = 0;
  fp8check_kernel kernel = host_kernels::kGemm;
  kernel.gemm = [](const fp8check_gemm* g) {
    return ++calls > 1 ? "out of workspace" : host_kernels::gemm<1>(g);
  };
  const fp8check::Report report = fp8check::check(kernel, {.cases = 114});
  EXPECT_THAT(report.text, testing::HasSubstr("incomplete: plain refused 113 of 114 cases"));
  EXPECT_FALSE(report.passed);
  calls = 0;
  EXPECT_TRUE(fp8check::check(kernel, {.cases = 114, .allow_refused = true}).passed);
}

}  // namespace
}  // namespace fp8check::harness
