// Reading, writing and merging records, and the verdict on one.
#include <gmock/gmock.h>

#include <sstream>

#include "base/scratch.h"
#include "record/merge.h"
#include "record/standing.h"
#include "records/samples.h"
#include "report/recorder.h"

namespace fp8check::harness {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <class Work>
std::string error_of(Work work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

std::string headline_of(const Record& record, const KnownFailures& known = {}) {
  return standing_of(record, known, Scope::whole_run).headline;
}

TEST(Record, KeepsEveryFieldThroughJson) {
  Record record = with_verdict(small_run(), 1, Verdict::bounded);
  record.toolkit = "a toolkit";
  record.machine.driver_version = "a driver";
  record.parts.push_back({.shards = {{1, 3}, {3, 3}}, .source = "a source", .planned = 77});
  record.not_run = {{"a kernel", "a cause"}};
  record.parts[0].kernels = {"ours"};
  record.kernels = {{"ours", {{"a group", "a class", 5}}, 1.25}};
  record.results = {{"a suite", "gemm", 1.5, {.name = "a path"}, {.name = "a peer"}, 7}};
  Entry& entry = record.cases[1];
  entry.judgement.diagnosis = "a diagnosis";
  entry.judgement.maps = {{"a tensor", 3, 2, 2, 1, {"09", "40"}, 64, 128}};
  entry.sanitizer = "a tool";
  entry.findings = {{"a message", "a.cu:1", {"a frame"}}};
  entry.paths = {"a route"};
  entry.suppressed = 31;
  entry.accepted = true;
  entry.part = 1;
  entry.outside_domain = true;
  entry.failure = "a kind";
  entry.replay = "a command";
  record.cublaslt = "a library";
  record.failed_steps = {{"a step", true}};
  record.parts[1].allows_refused = true;
  record.parts[1].machine = Machine{.name = "a second device"};

  const std::string again = to_json(parse_record(to_json(record)));
  EXPECT_EQ(again, to_json(record));
  for (const char* piece :
       {"a toolkit", "a driver",    "1/3,3/3",      "a source", "77",          "a cause",
        "a class",   "1.25",        "a path",       "a peer",   "a diagnosis", R"(["09","40"])",
        "[64,128]",  "a tool\"",    "a.cu:1",       "a frame",  "a route",     ":31",
        "accepted",  R"("part":1)", R"("rounds":7)"}) {
    EXPECT_THAT(again, HasSubstr(piece));
  }
  for (const char* piece : {"outside_domain", "a kind", "a command", "a library", "a step",
                            R"("finished": true)", "allows_refused", "a second device"}) {
    EXPECT_THAT(again, HasSubstr(piece));
  }
  EXPECT_THAT(to_json(small_run()), testing::Not(HasSubstr("outside_domain")));
}

TEST(Record, OpensThoseOfTheFirstRelease) {
  const Record run = read_record(sample("v0.1_run.json"));
  ASSERT_EQ(run.cases.size(), 12U);
  EXPECT_EQ(describe(run.parts.at(0)), "seed 1");
  EXPECT_THAT(run.parts[0].kernels, ElementsAre("amax"));
  EXPECT_EQ(run.kernels.at(0).coverage.at(0).group, "rows");
  EXPECT_THAT(headline_of(run), testing::StartsWith("wrong: "));
  EXPECT_TRUE(
      std::ranges::any_of(run.cases, [](const Entry& e) { return !e.shrunk_line.empty(); }));

  const Record bench = read_record(sample("v0.1_bench_first.json"));
  EXPECT_EQ(headline_of(bench), "timed: 27 benchmarks");
  EXPECT_NEAR(bench.results[0].ratio, 1.026, 0.001);
  EXPECT_NEAR(bench.results[0].ours.spread, 0.079, 0.001);
}

TEST(Record, NamesWhatIsWrongWithAFile) {
  const std::string head = R"({"format_version":1,"cases":[{"case":"gemm","verdict":"exact"})";
  std::string many_keys = head + "]";
  std::string many_objects = head + R"(],"more":[{})";
  for (int i = 0; i < 30'000; ++i) {
    many_keys += ",\"" + std::to_string(i) + "\":0";
    many_objects += ",{}";
  }
  const std::vector<std::pair<std::string, std::string>> files{
      {"", "not JSON"},
      {head, "not JSON"},
      {"[1]", "no 'format_version'"},
      {R"({"format_version":3,"cases":[]})", "format_version is 3"},
      {R"({"format_version":1})", "neither 'cases' nor 'results'"},
      {head + R"(],"cases":null,"results":[]})", "'cases' must be"},
      {head + ",3]}", "cases[1]: it must be an object"},
      {head + R"(,{"case":"gemm","verdict":"fine"}]})", "cases[1]: 'verdict' must be"},
      {head + R"(,{"case":"gemm","verdict":"exact","digest":"xy"}]})", "'digest' must be"},
      {head + R"(,{"case":"gemm","verdict":"exact","part":1}]})", "'part' must be"},
      {head + R"(,{"case":"a","verdict":"wrong","maps":[{"shape":[9,9],"cell":[1,1]}]}]})",
       "'cells'"},
      {head + R"(],"shard":"3/2"})", "is not I/N"},
      {head + R"(],"seconds":"long"})", "'seconds' must be a number"},
      {std::string(1'000'000, '['), "nests deeper"},
      {many_keys + "}", "over 4096 keys"},
      {many_objects + "]}", "over 20000 objects"}};
  for (const auto& file : files)
    EXPECT_THAT(error_of([&] { parse_record(file.first); }), HasSubstr(file.second));

  const Scratch scratch;
  std::filesystem::resize_file(scratch.file("huge", ""), size_t{5} << 30);
  EXPECT_THAT(error_of([&] { read_record(scratch.path("huge")); }), HasSubstr("limit of 4096 MiB"));
}

TEST(Record, ReadsAsWindowsSavesIt) {
  const Scratch scratch;
  const std::string json = to_json(small_run());
  std::string wide = "\xFF\xFE";
  for (const char letter : json) wide += {letter, '\0'};
  EXPECT_EQ(to_json(read_record(scratch.file("wide", wide))), json);
  EXPECT_EQ(to_json(read_record(scratch.file("marked", "\xEF\xBB\xBF" + json))), json);
}

Record shard_of(Record record, Shard shard) {
  record.parts[0].shards = {shard};
  record.parts[0].planned = 4;
  std::erase_if(record.cases,
                [&](const Entry& entry) { return entry.index % shard.count != shard.number - 1; });
  return record;
}

TEST(Merge, MakesShardsOfAnySizeTheRun) {
  const Record whole = shard_of(small_run(), {1, 1});
  const auto runs =
      gather_runs({shard_of(whole, {4, 4}), shard_of(whole, {1, 2}), shard_of(whole, {2, 4})});
  ASSERT_EQ(runs.size(), 1U);
  EXPECT_EQ(to_json(runs[0]), to_json(whole));
}

TEST(Merge, NoticesAMissingShardOrCase) {
  const Record half =
      gather_runs({shard_of(small_run(), {1, 4}), shard_of(small_run(), {3, 4})})[0];
  EXPECT_EQ(headline_of(parse_record(to_json(half))),
            "incomplete: without shards 2/4, 4/4 of seed 1");
  EXPECT_EQ(standing_of(half, {}, Scope::own_shards).code, kExitExact);
  Record cut = shard_of(small_run(), {1, 1});
  cut.cases.pop_back();
  EXPECT_EQ(headline_of(cut), "incomplete: without 1 case of seed 1");
}

TEST(Merge, KeepsRunsApartAndJoinsTheRest) {
  Record later = small_run();
  later.commit = "def";
  later.started = "2030";
  Record other_seed = small_run();
  other_seed.parts[0].seed = 2;
  const auto runs = gather_runs({later, small_run(), small_run(), other_seed});
  ASSERT_EQ(runs.size(), 3U);
  EXPECT_EQ(runs[0].cases.size(), 4U);
  EXPECT_EQ(runs[1].cases.size(), 8U);
  EXPECT_EQ(runs[2].commit, "def");
}

/// Which cases of small_run the file covers, as a digit for each.
std::string covered_by(const std::string& text) {
  const Scratch scratch;
  const KnownFailures known(scratch.file("known", text));
  std::string digits;
  for (const Entry& entry : small_run().cases) digits += known.covers(entry) ? '1' : '0';
  return digits;
}

TEST(KnownFailures, MatchOneCaseOrAPattern) {
  EXPECT_EQ(covered_by("gemm k=3 n=2 m=1 a.type=e4m3"), "1000");
  EXPECT_EQ(covered_by("gemm m=4 n=5 k=6"), "0000");
  EXPECT_EQ(covered_by("gemm m=1 n=2 k=3 kernel=another"), "0000");
  EXPECT_EQ(covered_by("gemm m=1 n=2 k=3 sanitizer=memcheck"), "0000");
  EXPECT_EQ(covered_by("gemm scaling=row *"), "0100");
  EXPECT_EQ(covered_by("gemm scaling=tensor *"), "1000");
  EXPECT_EQ(covered_by("* kernel=*rs *"), "1101");
  EXPECT_EQ(covered_by("conv pad=same width=3"), "0001");
  EXPECT_EQ(covered_by("# none today\n"), "0000");
}

TEST(KnownFailures, ReadAsPeopleSaveThem) {
  EXPECT_EQ(
      covered_by("\xEF\xBB\xBF# list\r\n\r\n  GEMM\tM = 1  N=2\xC2\xA0K=3 # why\rAmax * \r\n"),
      "1010");
  EXPECT_THAT(error_of([] { covered_by("amax\n\ngemm m\n"); }), HasSubstr("known:3: 'm' is not"));
  EXPECT_THAT(error_of([] { covered_by("gemm m=1*"); }), HasSubstr("must end with the word *"));
  EXPECT_THAT(error_of([] { covered_by("m=1 n=2"); }), HasSubstr("starts with an operation"));
  std::string lines;
  for (int i = 0; i <= 1'000'000; ++i) lines += "a\n";
  EXPECT_THAT(error_of([&] { covered_by(lines); }), HasSubstr("limit of a million lines"));
}

TEST(KnownFailures, ExcuseAFailureAndFlagAPass) {
  const Scratch scratch;
  const KnownFailures known(scratch.file("known", "gemm *\namax *\nquantize *"));
  const Record record = with_verdict(small_run(), 0, Verdict::wrong);
  EXPECT_EQ(headline_of(record), "wrong: 1 of 4 cases");
  EXPECT_EQ(headline_of(record, known), "exact: 3 cases, beside 1 known failure");
  EXPECT_THAT(known.stale_in(record).passing, ElementsAre("amax *"));
  EXPECT_THAT(known.stale_in(record).unmatched, ElementsAre("quantize *"));
}

TEST(Recorder, KeepsTheOlderRecordUntilItHasAFinishedOne) {
  const Scratch scratch;
  const std::string path = scratch.file("run.json", "older");
  Record record = small_run();
  record.interrupted = true;
  std::ostringstream out;
  EXPECT_EQ(Recorder(path, "", "").conclude(record, out), kExitWrong);
  EXPECT_TRUE(read_record(path).interrupted);

  Recorder again(path, "", "");
  again.save(record);
  EXPECT_TRUE(read_record(path + ".old2").interrupted);
  EXPECT_EQ(again.conclude(small_run(), out), kExitExact);
  EXPECT_FALSE(std::filesystem::exists(path + ".old2"));
  EXPECT_EQ(read_file(path + ".old", 100), "older");
}

TEST(Recorder, MarksItsFilesUnfinishedAtOnceAndThroughALink) {
  const Scratch scratch;
  const std::string json = scratch.file("run.json", "older");
  const std::string junit = scratch.file("run.xml", "green");
  std::filesystem::create_symlink("run.json", scratch.path("link"));
  for (int deaths = 0; deaths < 2; ++deaths) {
    const Recorder recorder(scratch.path("link"), junit, "");
    EXPECT_EQ(headline_of(read_record(json)), "incomplete: interrupted after 0 cases");
    EXPECT_THAT(read_file(junit, 4096), HasSubstr("<failure"));
  }
  EXPECT_TRUE(std::filesystem::is_symlink(scratch.path("link")));
  for (const auto& [path, older] : {std::pair(json, "older"), std::pair(junit, "green")}) {
    EXPECT_EQ(read_file(path + ".old", 100), older);
    EXPECT_FALSE(std::filesystem::exists(path + ".old2"));
  }
}

}  // namespace
}  // namespace fp8check::harness
