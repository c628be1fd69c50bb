// Evidence that is missing, thin or stale must not pass.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "record/merge.h"
#include "record/standing.h"
#include "records/samples.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

using testing::HasSubstr;

class Gate : public testing::Test {
 protected:
  /// A hundred cases of one kernel, of which the first are refused.
  static Record refusing(int refusals, const std::string& kernel = "mine") {
    Record record = small_run();
    record.parts = {{.seed = 1, .kernels = {kernel}, .planned = 100}};
    record.cases.clear();
    for (int i = 0; i < 100; ++i) {
      const Verdict verdict = i < refusals ? Verdict::refused : Verdict::exact;
      record.cases.push_back({i, kernel, "gemm m=" + std::to_string(i), {verdict}, 1});
    }
    return record;
  }
  static Record clean() { return refusing(0); }
  static Record failing() { return with_verdict(clean(), 0, Verdict::wrong); }

  static Record at(Record record, const std::string& commit, int day, int architecture = 90) {
    record.commit = commit;
    record.started = "2026-01-0" + std::to_string(day);
    record.machine.architecture = architecture;
    return record;
  }

  static Record shards(Record record, const std::vector<Shard>& held) {
    record.parts[0].shards = held;
    std::erase_if(record.cases, [&](const Entry& entry) {
      return std::ranges::none_of(held,
                                  [&](Shard s) { return entry.index % s.count == s.number - 1; });
    });
    return record;
  }

  static Standing judged(const Record& record) { return standing_of(record, {}, Scope::whole_run); }

  std::string saved(const Record& record) {
    return scratch.file(std::to_string(files_++) + ".json", to_json(record));
  }

  int run(const std::string& arguments, const std::string& prefix = "") {
    const ProgramRun result = run_program(arguments, prefix);
    output = result.output;
    return result.code;
  }

  /// Also leaves each report in the scratch folder, named after its option.
  int check(const std::vector<Record>& records) {
    std::string arguments = "report --check";
    for (const std::string format : {"json", "junit", "markdown", "html"})
      arguments += " --" + format + " " + scratch.path(format);
    for (const Record& record : records) arguments += " " + saved(record);
    return run(arguments);
  }

  int compare(const Record& base, const Record& next, const std::string& options = "") {
    return run("compare " + saved(base) + " " + saved(next) + " " + options);
  }

  std::string contents(const std::string& name) { return read_file(scratch.path(name), 1 << 24); }

  void expect_red_reports(const std::string& word) {
    EXPECT_THAT(contents("markdown"), testing::StartsWith("## ❌ fp8check: " + word));
    EXPECT_THAT(contents("html"), HasSubstr("<h1>" + word));
    EXPECT_THAT(contents("junit"), HasSubstr("<failure message=\"" + word));
    EXPECT_EQ(run("report --check " + scratch.path("json")), kExitWrong);
  }

  Scratch scratch;
  std::string output;

 private:
  int files_ = 0;
};

TEST_F(Gate, FailsACommitThatFailsOnAnyDevice) {
  for (const int bad : {89, 90}) {
    const Record other = at(clean(), "abc", 2, 89 + 90 - bad);
    EXPECT_EQ(check({at(failing(), "abc", 1, bad), other}), kExitWrong);
    EXPECT_THAT(output, HasSubstr("\nwrong: 1 of 200 cases"));
    expect_red_reports("wrong");
    EXPECT_EQ(contents("markdown").find("**wrong** on `mine on sm_89`") != std::string::npos,
              bad == 89);
  }
}

TEST_F(Gate, ReplaysAJoinedFailureOnItsOwnDevice) {
  Record emulated = at(failing(), "abc", 1, 89);
  emulated.machine.is_gpu = false;
  EXPECT_EQ(check({emulated, at(clean(), "abc", 2)}), kExitWrong);
  EXPECT_THAT(output, HasSubstr("fp8check replay --device cpu --arch sm_89 'gemm m=0'"));
}

TEST_F(Gate, FailsEitherOfTwoKernelsWithOneName) {
  for (const auto& [first, second] :
       {std::pair("abc", "abc"), {"", ""}, {"", "abc"}, {"abc", ""}, {"abc", "abc-dirty"}}) {
    EXPECT_EQ(check({at(failing(), first, 1), at(clean(), second, 2)}), kExitWrong)
        << first << "," << second;
    expect_red_reports("wrong");
  }
}

TEST_F(Gate, DoesNotFillOneDevicesGapFromAnother) {
  EXPECT_EQ(
      check({at(shards(clean(), {{1, 2}}), "abc", 1, 89), at(shards(clean(), {{2, 2}}), "abc", 2)}),
      kExitWrong);
  EXPECT_THAT(output, HasSubstr("incomplete: without shard 2/2 of seed 1 on sm_89"));
}

TEST_F(Gate, KeepsAWrongBenchmarkThatWasRepeated) {
  Record bench = small_run();
  bench.parts.clear();
  bench.cases.clear();
  bench.results = {{"suite", "gemm", 1.5}};
  Record wrong = bench;
  wrong.results = {{"suite", "gemm", 0, {.verdict = Verdict::wrong}}};
  EXPECT_EQ(check({at(wrong, "abc", 1), at(bench, "abc", 2)}), kExitWrong);
  EXPECT_EQ(check({at(bench, "abc", 1), at(bench, "abc", 2)}), kExitExact);
  EXPECT_THAT(output, HasSubstr("\ntimed: 1 benchmark,"));
}

TEST_F(Gate, ShowsEarlierCommitsOnlyAsTrends) {
  EXPECT_EQ(
      check({at(clean(), "new", 3), at(failing(), "old", 1), read_record(sample("v0.1_run.json"))}),
      kExitExact);
  EXPECT_THAT(contents("html"),
              testing::AllOf(HasSubstr("<h1>exact: 100 cases"), HasSubstr("<polyline")));
  // The commit is that of the last record, though another began in between.
  EXPECT_EQ(check({at(shards(clean(), {{2, 2}}), "new", 1), at(clean(), "old", 2),
                   at(shards(failing(), {{1, 2}}), "new", 3)}),
            kExitWrong);
}

TEST_F(Gate, ComparesJoinedRecordsCaseByCase) {
  Record other = clean();
  for (Entry& entry : other.cases) entry.digest = 2;
  for (const int architecture : {89, 90}) {
    const Record base = join_runs({at(other, "abc", 1, architecture), clean()});
    EXPECT_EQ(compare(base, join_runs({clean(), at(other, "abc", 2, architecture)})), kExitExact)
        << output;
    Record drifted = at(other, "abc", 2, architecture);
    drifted.cases[7].digest = 3;
    EXPECT_EQ(compare(base, join_runs({clean(), drifted})), kExitWrong);
    EXPECT_THAT(output, HasSubstr("regression: bit drift (1)"));
  }
  // A failure that is old on one device is new on the other.
  EXPECT_EQ(compare(join_runs({at(failing(), "a", 1, 89), clean()}),
                    join_runs({at(failing(), "b", 2, 89), failing()})),
            kExitWrong);
}

TEST_F(Gate, FailsAComparisonWithNothingInCommon) {
  EXPECT_EQ(compare(clean(), refusing(0, "another"), "--allow missing"), kExitWrong);
  EXPECT_THAT(output, HasSubstr("regression: nothing in common"));

  Record half = clean();
  half.parts[0].planned = 50;
  half.cases.resize(50);
  EXPECT_EQ(compare(half, refusing(50), "--allow missing,refused"), kExitWrong);
  EXPECT_EQ(compare(half, refusing(49), "--allow missing,refused"), kExitExact);

  const Record bench = read_record(sample("v0.1_bench_first.json"));
  Record renamed = bench;
  for (Timed& benchmark : renamed.results) benchmark.suite += "2";
  EXPECT_EQ(compare(bench, renamed, "--allow missing"), kExitWrong);
}

TEST_F(Gate, FailsAComparisonThatLacksAShardOrAPlannedCase) {
  const Record first = shards(clean(), {{1, 4}});
  const Record most = shards(clean(), {{1, 4}, {2, 4}, {4, 4}});
  Record cut = failing();
  cut.cases.pop_back();
  for (const auto& [base, next] :
       {std::pair(clean(), most), {clean(), first}, {most, most}, {failing(), cut}}) {
    EXPECT_EQ(compare(base, next, "--allow missing"), kExitWrong);
    EXPECT_THAT(output, HasSubstr("regression: incomplete (1)"));
  }
  EXPECT_EQ(compare(first, first), kExitExact);
  EXPECT_THAT(output, HasSubstr("warning: only one shard is compared"));
}

TEST_F(Gate, CallsOverFivePercentOfRefusalsIncomplete) {
  EXPECT_EQ(judged(refusing(5)).headline, "exact: 95 cases, beside 5 refused");
  EXPECT_EQ(judged(refusing(6)).headline,
            "incomplete: mine refused 6 of 100 cases inside its domain");
  EXPECT_EQ(judged(refusing(6)).verdict, RunVerdict::incomplete);
  EXPECT_EQ(judged(with_verdict(refusing(6), 9, Verdict::bounded)).code, kExitWrong);
  EXPECT_EQ(judged(with_verdict(refusing(6), 9, Verdict::wrong)).headline,
            "wrong: 1 of 94 cases, beside 6 refused");
  EXPECT_EQ(check({refusing(6)}), kExitWrong);
  expect_red_reports("incomplete");
  EXPECT_THAT(contents("markdown"), HasSubstr("`mine refused 6 of 100"));
  EXPECT_EQ(compare(refusing(6), refusing(6)), kExitWrong);
  EXPECT_EQ(compare(refusing(6), refusing(6), "--allow refused"), kExitExact);
}

TEST_F(Gate, CountsRefusalsForEachKernelAndOnlyInsideItsDomain) {
  Record record = refusing(20);
  for (int i = 0; i < 15; ++i) record.cases[i].outside_domain = true;
  EXPECT_EQ(judged(record).headline,
            "incomplete: mine refused 5 of 85 cases inside its domain, beside 15 refused");
  record.cases[15].outside_domain = true;
  EXPECT_EQ(judged(record).verdict, RunVerdict::exact);

  record = refusing(1);
  record.cases[0].kernel = "rare";
  EXPECT_EQ(judged(record).verdict, RunVerdict::incomplete);
  EXPECT_EQ(check({refusing(6), clean()}), kExitWrong);
}

TEST_F(Gate, AllowsRefusalsButNotGapsOrAnEmptyRun) {
  const auto allowing = [](Record record) {
    record.parts[0].allows_refused = true;
    return record;
  };
  Record record = allowing(refusing(99));
  EXPECT_EQ(check({record}), kExitExact);
  EXPECT_EQ(check({shards(record, {{1, 2}}), shards(refusing(99), {{2, 2}})}), kExitWrong);
  record.parts[0].planned = 101;
  EXPECT_EQ(judged(record).headline, "incomplete: without 1 case of seed 1, beside 99 refused");

  record = allowing(refusing(100));
  EXPECT_EQ(judged(record).verdict, RunVerdict::refused);
  EXPECT_EQ(check({record}), kExitWrong);
  EXPECT_EQ(check({record, refusing(0, "another")}), kExitWrong);
}

TEST_F(Gate, HoldsOnlyForeignKernelsToTheirDomainInAGivenList) {
  Record ours = refusing(50);
  ours.parts = {{.source = "cases.txt"}};
  EXPECT_EQ(judged(ours).verdict, RunVerdict::exact);
  for (const auto field : {&Entry::plugin, &Entry::replay}) {
    Record theirs = ours;
    theirs.cases[0].*field = "theirs";
    EXPECT_EQ(judged(theirs).verdict, RunVerdict::incomplete);
  }
}

TEST_F(Gate, LetsTheRefusalsOfVersionOneStand) {
  std::string text = to_json(refusing(50));
  text[text.find('2')] = '1';
  EXPECT_EQ(run("report --check " + scratch.file("old", text) + " --json " + scratch.path("new")),
            kExitExact);
  EXPECT_EQ(run("report --check " + scratch.path("new")), kExitExact);
}

TEST_F(Gate, FailsARunThatDiedOverAnOlderRecordAndKeepsThat) {
  const std::string base = scratch.path("base");
  const std::string next = scratch.path("new");
  const std::string generate = "run --device cpu --kernel amax --seed 1 --cases 3 --json ";
  ASSERT_EQ(run(generate + base), kExitExact);
  const std::string fifo = scratch.path("fifo");
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);

  const std::vector<std::pair<std::string, std::string>> deaths{
      // Its very first line goes to a pipe that nobody reads.
      {generate + next, "sh -c 'exec 3<>" + fifo + " >" + fifo + " 3<&-; exec \"$0\" \"$@\"'"},
      // It is killed while it waits for its plug-in to load.
      {"run --plugin " + fifo + " --json " + next + " & timeout 60 sh -c 'while cmp -s " + base +
           " " + next + "; do sleep 0.1; done'; kill -KILL $!; wait $!",
       ""},
      {"run --device cuda --json " + next, "CUDA_VISIBLE_DEVICES="}};
  const std::string both = base + " " + next;
  for (const auto& [arguments, prefix] : deaths) {
    write_file(next, contents("base"));
    EXPECT_NE(run(arguments, prefix), kExitExact) << arguments;
    EXPECT_EQ(run("compare --allow missing " + both), kExitWrong) << arguments;
    EXPECT_THAT(output, HasSubstr("interrupted after 0 cases"));
    EXPECT_EQ(run("report --check " + both), kExitWrong);
    EXPECT_EQ(contents("new.old"), contents("base"));
    std::filesystem::remove(next + ".old");
  }
}

TEST_F(Gate, LeavesTheFilesAloneOnAUsageError) {
  const std::string files =
      " --json " + scratch.file("json", "older") + " --junit " + scratch.path("junit");
  for (const char* arguments : {"run --kernel nothing", "run --shard 1/2", "run --cases -1",
                                "run --plugin absent.so", "replay 'gemm m=x'"}) {
    EXPECT_EQ(run(arguments + files), kExitUsage) << arguments;
    EXPECT_EQ(contents("json"), "older");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch.path()), {}), 1);
  }
}

}  // namespace
}  // namespace fp8check::harness
