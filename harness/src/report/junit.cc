#include "report/junit.h"

#include <fmt/core.h>

#include <algorithm>

#include "record/replay_line.h"
#include "report/escape.h"

namespace fp8check::harness {
namespace {

class Suite {
 public:
  void pass(std::string_view group, std::string_view name) { add(group, name, ""); }

  void skip(std::string_view group, std::string_view name, std::string_view why) {
    ++skipped_;
    add(group, name, fmt::format(R"(<skipped message="{}"/>)", as_xml(one_line(why))));
  }

  void fail(std::string_view group, std::string_view name, std::string_view message,
            std::string_view text) {
    ++failures_;
    add(group, name,
        fmt::format(R"(<failure message="{}">{}</failure>)", as_xml(message), as_xml(text)));
  }

  std::string finish(const Record& record) && {
    const std::string head = fmt::format(
        R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="fp8check on {}" tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3f}">
)",
        as_xml(record.machine.name), tests_, failures_, skipped_, record.seconds);
    return std::move(xml_.insert(0, head).append("  </testsuite>\n</testsuites>\n"));
  }

 private:
  void add(std::string_view group, std::string_view name, std::string_view body) {
    ++tests_;
    xml_ += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", as_xml(group),
                        as_xml(name), body);
  }

  std::string xml_;
  int64_t tests_ = 0;
  int64_t failures_ = 0;
  int64_t skipped_ = 0;
};

std::string account_of(const Record& record, const Entry& entry) {
  const Judgement& judgement = entry.judgement;
  std::string text = replay_line(record.machine, entry.line, entry) + "\n";
  if (!judgement.diagnosis.empty()) text += judgement.diagnosis + "\n";
  text += judgement.detail;
  if (!entry.shrunk_line.empty()) text += "Shrunk to: " + entry.shrunk_line + "\n";
  return text + entry.shrunk_detail;
}

}  // namespace

std::string to_junit(const Record& record, const Standing& standing) {
  Suite suite;
  for (const Entry& entry : record.cases) {
    const std::string group = entry.kernel + (entry.sanitizer.empty() ? "" : "." + entry.sanitizer);
    if (entry.judgement.verdict == Verdict::refused) {
      suite.skip(group, entry.line, entry.judgement.detail);
    } else if (!entry.failed()) {
      suite.pass(group, entry.line);
    } else if (std::ranges::binary_search(standing.known, &entry)) {
      suite.skip(group, entry.line, "a known failure");
    } else {
      suite.fail(group, entry.line, name_of(entry.judgement.verdict), account_of(record, entry));
    }
  }
  for (const Timed& benchmark : record.results) {
    const std::string group = "bench." + benchmark.suite;
    const std::string verdicts =
        fmt::format("ours is {}, and the peer is {}", name_of(benchmark.ours.verdict),
                    name_of(benchmark.peer.verdict));
    if (benchmark.failed()) {
      suite.fail(group, benchmark.line, "wrong", verdicts);
    } else {
      benchmark.ratio > 0 ? suite.pass(group, benchmark.line)
                          : suite.skip(group, benchmark.line, verdicts);
    }
  }
  if (standing.code == kExitWrong && standing.word != "wrong")
    suite.fail("fp8check", "the whole run", standing.word, standing.headline);
  return std::move(suite).finish(record);
}

}  // namespace fp8check::harness
