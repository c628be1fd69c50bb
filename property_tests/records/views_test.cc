// Comparisons and reports.
#include <gmock/gmock.h>

#include "base/scratch.h"
#include "record/replay_line.h"
#include "records/samples.h"
#include "report/charts.h"
#include "report/comparison_text.h"
#include "report/html.h"
#include "report/junit.h"
#include "report/markdown.h"

namespace fp8check::harness {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The kinds of change, with a ! after each that is a regression.
std::string changes(const Record& base, const Record& next, const ComparePolicy& policy = {},
                    const KnownFailures& known = {}) {
  std::string keys;
  for (const Changes& kind : compare(base, next, known, policy).changes)
    keys += (keys.empty() ? "" : " ") + kind.key + (kind.is_regression ? "!" : "");
  return keys;
}

TEST(Compare, TellsEachChangeOfVerdict) {
  const std::array<std::array<const char*, 4>, 4> expected{
      {{"", "failure!", "failure!", "refused!"},
       {"fixed", "still", "still", "refused!"},
       {"fixed", "failure!", "still", "refused!"},
       {"", "failure!", "failure!", ""}}};
  Record run = small_run();
  run.cases[3].outside_domain = true;
  for (size_t was = 0; was < 4; ++was) {
    for (size_t is = 0; is < 4; ++is) {
      EXPECT_EQ(
          changes(with_verdict(run, 3, kVerdicts.at(was)), with_verdict(run, 3, kVerdicts.at(is))),
          expected.at(was).at(is))
          << name_of(kVerdicts.at(was)) << ", then " << name_of(kVerdicts.at(is));
    }
  }
}

TEST(Compare, CatchesDriftAndLoss) {
  const Record base = small_run();
  Record next = base;
  next.cases[0].digest ^= 8;
  EXPECT_EQ(changes(base, next), "drift!");
  next.cases.pop_back();
  EXPECT_EQ(changes(base, next, {.allowed = {"drift"}}), "missing! drift");
  next = base;
  next.interrupted = true;
  EXPECT_EQ(changes(base, next), "incomplete!");
  next.interrupted = false;
  next.cases.clear();
  EXPECT_EQ(changes(base, next, {.allowed = {"missing"}}), "incomplete! disjoint! missing");
  EXPECT_EQ(changes(next, with_verdict(base, 0, Verdict::wrong)), "disjoint! failure!");
}

TEST(Compare, WarnsOfAnotherMachineAndExcusesOnlyItsArithmetic) {
  Record next = small_run();
  next.machine.name = "L40";
  next.cases[0].digest ^= 8;
  EXPECT_THAT(to_text(compare(small_run(), next, {}, {}), small_run(), next),
              HasSubstr("warning: the machines differ: H100 (sm_90), then L40"));
  EXPECT_EQ(changes(small_run(), next), "drift!");
  next.cases[0].judgement.arithmetic = "mma-ada/fast";
  EXPECT_EQ(changes(small_run(), next), "foreign");
}

TEST(Compare, HonoursKnownFailures) {
  const Scratch scratch;
  const KnownFailures known(scratch.file("known", "conv *"));
  const Record failing = with_verdict(small_run(), 3, Verdict::wrong);
  EXPECT_EQ(changes(small_run(), failing, {}, known), "known");
  EXPECT_EQ(changes(failing, small_run(), {}, known), "unexpected fixed");
  EXPECT_EQ(changes(failing, small_run(), {.strict = true}, known), "unexpected! fixed");
}

void slow_down(Timed& benchmark, double factor) {
  benchmark.ours.median_us *= factor;
  benchmark.ratio /= factor;
}

TEST(Compare, PassesTwoRealBenchesAndFailsAnyBenchmarkSlowedBy15Percent) {
  const Record first = read_record(sample("v0.1_bench_first.json"));
  const Record second = read_record(sample("v0.1_bench_second.json"));
  EXPECT_FALSE(compare(first, second, {}, {}).has_regression());
  EXPECT_FALSE(compare(second, first, {}, {}).has_regression());
  for (size_t i = 0; i < second.results.size(); ++i) {
    Record slower = second;
    slow_down(slower.results[i], 1.15);
    EXPECT_THAT(changes(first, slower), testing::StartsWith("slower!")) << slower.results[i].line;
  }
}

TEST(Compare, JudgesSpeedByRatioAndSpread) {
  Record base;
  base.results = {{"suite", "gemm", 1, {.median_us = 100}, {.median_us = 100}}};
  const auto after = [&](double ours, double peer, double spread = 0.01) {
    Record next = base;
    next.results[0] = {
        "suite", "gemm", peer / ours, {.median_us = ours, .spread = spread}, {.median_us = peer}};
    return changes(base, next);
  };
  EXPECT_EQ(after(130, 130), "");
  EXPECT_EQ(after(103, 100), "");
  EXPECT_EQ(after(108, 100), "slower!");
  EXPECT_EQ(after(80, 100), "faster");
  EXPECT_EQ(after(115, 100, 0.5), "noisy");
  EXPECT_EQ(after(100, 85), "noisy");
  EXPECT_EQ(after(115, 85), "slower!");

  // Too noisy one by one, and clear together.
  for (const char* line : {"a", "b", "c", "d", "e", "f", "g", "h"})
    base.results.push_back(
        {"many", line, 1, {.median_us = 100, .spread = 0.2}, {.median_us = 100}});
  Record next = base;
  for (Timed& benchmark : std::span(next.results).subspan(1)) slow_down(benchmark, 1.1);
  EXPECT_EQ(changes(base, next), "slower! noisy");
}

Run run_of(const Record& record) { return {record, standing_of(record, {}, Scope::whole_run)}; }

/// A failing record with `text` wherever a user's text can be.
Record written_by(const std::string& text) {
  Record record = with_verdict(small_run(), 0, Verdict::wrong);
  record.commit = record.toolkit = record.started = record.machine.name = text;
  record.parts = {{.source = text}};
  record.not_run = {{text, text}};
  record.kernels = {{text, {{text, text, 1}}}};
  record.results = {{text, text, 1, {text}, {text}}};
  const Judgement judgement{Verdict::wrong, text, text, {{text, 1, 1, 1, 1, {"9"}}}, text};
  record.cases[0] = {0, text, text, judgement, 0, text, text, {text}, text};
  record.cublaslt = record.cases[0].failure = text;
  record.failed_steps = {{text}};
  record.cases[1] = record.cases[0];
  record.cases[1].replay = text;
  return record;
}

TEST(Report, KeepsUsersTextAsTextInXmlAndHtml) {
  const Record record = written_by("\"'><script>&\x01\xFF\xC2\xB5");
  const std::array runs{run_of(record), run_of(record)};
  for (const std::string& page : {to_html(runs[1], runs), to_junit(record, runs[0].standing)}) {
    EXPECT_THAT(page, HasSubstr("&#34;&#39;&#62;&#60;script&#62;&#38;??\xC2\xB5"));
    for (const char* raw : {"<script", "\"'", "\x01", "\xFF"})
      EXPECT_THAT(page, Not(HasSubstr(raw)));
  }
}

TEST(Report, KeepsUsersTextAsTextInMarkdown) {
  const Record record = written_by("a|b\n```\n<img>");
  const std::string report = to_markdown(run_of(record));
  EXPECT_THAT(report, HasSubstr("| ```` a\\|b ``` <img> ```` | 1.00 |"));
  EXPECT_THAT(report, HasSubstr("````text\na|b\n```\n<img>\n````\n"));
  const std::string comparison = to_markdown(compare(small_run(), record, {}, {}), record, record);
  EXPECT_THAT(comparison, HasSubstr("````text\n  a|b ``` <img>"));
  EXPECT_THAT(comparison, Not(HasSubstr("\n<img>")));
}

TEST(Report, QuotesAReplayLineForTheShell) {
  EXPECT_EQ(replay_line({.architecture = 89}, "gemm '; echo $HOME\n"),
            R"(fp8check replay --device cpu --arch sm_89 'gemm '\''; echo $HOME ')");
}

TEST(Report, NamesThePlugInInAReplayLine) {
  Record record = with_verdict(small_run(), 0, Verdict::wrong);
  record.cases[0].plugin = "my.so";
  Entry entry = parse_record(to_json(record)).cases[0];
  EXPECT_EQ(replay_line(record.machine, "amax", entry),
            "fp8check replay --device cuda amax --plugin 'my.so'");
  entry.sanitizer = "memcheck";
  EXPECT_EQ(replay_line(record.machine, "amax", entry),
            "fp8check sanitize --tool memcheck amax -- --plugin 'my.so'");
}

TEST(Report, ShowsAnEntrysOwnCommandItsKindOfFailureAndTheLibrary) {
  Record record = with_verdict(small_run(), 0, Verdict::wrong);
  record.cases[0].shrunk_line = "gemm m=1 n=1 k=1";
  record.cases[0].replay = "pytest -k mine";
  record.cases[0].failure = "stray store";
  record.cublaslt = "13.1.0";
  Record base = small_run();
  base.cublaslt = "12.9.1";
  const auto run = run_of(record);
  const std::string comparison = to_text(compare(base, record, {}, {}), base, record);
  for (const std::string& view :
       {to_html(run), to_markdown(run), comparison, to_junit(record, run.standing)}) {
    EXPECT_THAT(view, HasSubstr("pytest -k mine"));
    EXPECT_THAT(view, HasSubstr("stray store"));
    EXPECT_THAT(view, Not(HasSubstr("fp8check replay")));
  }
  EXPECT_THAT(to_html(run), HasSubstr("13.1.0"));
  EXPECT_THAT(to_markdown(run), HasSubstr("13.1.0"));
  EXPECT_THAT(comparison,
              HasSubstr("warning: the versions of cuBLASLt differ: 12.9.1, then 13.1.0"));
}

TEST(Report, KeepsJunitUnder30MegabytesForAMillionCasesOfAnyVerdict) {
  Record record = with_verdict(small_run(), 0, Verdict::wrong);
  record.cases.resize(1'000'000, record.cases[1]);
  const auto junit = [&] { return to_junit(record, run_of(record).standing); };
  EXPECT_THAT(junit(),
              testing::AllOf(HasSubstr(R"(tests="4" failures="1")"), HasSubstr("the reason"),
                             HasSubstr(R"(name="passing cases"><system-out>999997 cases<)")));
  for (size_t i = 0; i < record.cases.size(); ++i) {
    record.cases[i].judgement.verdict = kVerdicts.at(i % 4);
    record.cases[i].kernel = std::to_string(i / 8);
  }
  record.cases[1].judgement.detail.assign(10'000'000, '<');
  const std::string xml = junit();
  EXPECT_LT(xml.size(), 30'000'000U);
  EXPECT_NE(xml.find(R"(name="further failures"><failure)"), std::string::npos);
}

TEST(Report, FitsAPullRequestWhateverFailed) {
  Record record = written_by(std::string(5000, 'x'));
  for (int i = 0; i < 200; ++i) {
    record.cases.push_back(record.cases[0]);
    record.cases.back().sanitizer = std::to_string(i) + record.cases[0].sanitizer;
    record.not_run.push_back(record.not_run[0]);
    record.failed_steps.push_back(record.failed_steps[0]);
  }
  EXPECT_LT(to_markdown(run_of(record)).size(), 65536U);
  EXPECT_LT(to_markdown(compare(small_run(), record, {}, {}), record, record).size(), 65536U);
}

TEST(Report, PutsTheVerdictFirstAndDrawsTrendsOfSeveralRuns) {
  const Record good = small_run();
  const Record bad = with_verdict(good, 3, Verdict::wrong);
  const std::array runs{run_of(good), run_of(bad)};
  EXPECT_THAT(to_html(runs[1], runs),
              testing::AllOf(HasSubstr("<h1>wrong: 1 of 4 cases</h1>"), HasSubstr("<polyline"),
                             HasSubstr("fp8check replay --device cuda &#39;conv width=3")));
  EXPECT_THAT(to_html(runs[0], std::span(runs).first(1)), Not(HasSubstr("<polyline")));
  EXPECT_THAT(to_markdown(runs[1]), testing::StartsWith("## ❌ fp8check: wrong: 1 of 4 cases\n"));
}

TEST(Report, DrawsWrongCellsAndTileBorders) {
  // A pixel for each element.
  const std::string svg = heat_map({"out", 128, 320, 64, 64, {"00000", "00990"}, 64, 256});
  EXPECT_THAT(svg, HasSubstr(R"(class="bad" x="128.0" y="64.0" width="128.0" height="64.0")"));
  EXPECT_THAT(svg, HasSubstr(R"(class="tile" x1="256.0" y1="0.0" x2="256.0" y2="128.0")"));
  EXPECT_THAT(svg, HasSubstr(R"(class="tile" x1="0.0" y1="64.0" x2="320.0" y2="64.0")"));
}

TEST(Report, FailsAnUnfinishedRunInJunit) {
  Record record = with_verdict(small_run(), 0, Verdict::refused);
  record.cases[0].outside_domain = true;
  EXPECT_THAT(to_junit(record, run_of(record).standing),
              HasSubstr(R"(tests="4" failures="0" errors="0" skipped="1")"));
  record.interrupted = true;
  EXPECT_THAT(to_junit(record, run_of(record).standing), HasSubstr(R"(tests="5" failures="1")"));
}

}  // namespace
}  // namespace fp8check::harness
