#include "report/junit.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "record/replay_line.h"
#include "report/escape.h"

namespace fp8check::harness {
namespace {

/// In a record with more cases, only the failures get a test each.
constexpr size_t kMaxListedCases = 10'000;
/// With these, the file stays under 25 MB whatever the record holds.
constexpr size_t kBytesPerResult = 6'000'000;
constexpr size_t kMaxGroups = 1000;
constexpr size_t kLongestGroup = 200;
constexpr size_t kLongestText = 50'000;

class Suite {
 public:
  explicit Suite(bool lists_only_failures) : lists_only_failures_(lists_only_failures) {}

  void pass(std::string_view group, std::string_view name) {
    if (admit(group, kPassed)) add(group, name, kPassed, "", "");
  }

  void skip(std::string_view group, std::string_view name, std::string_view why) {
    if (admit(group, kSkipped)) add(group, name, kSkipped, why, "");
  }

  void fail(std::string_view group, std::string_view name, std::string_view message,
            std::string_view text) {
    if (admit(group, kFailed)) add(group, name, kFailed, message, text);
  }

  std::string finish(const Record& record) && {
    for (const auto& [group, counts] : unlisted_) {
      // The counts stay out of the names, by which a CI server follows a test from run to run.
      for (const Result result : {kPassed, kSkipped, kFailed}) {
        constexpr std::array kNames{"passing cases", "skipped cases", "further failures"};
        const std::string count = counted(counts.at(result), "case");
        if (counts.at(result) > 0) add(group, kNames.at(result), result, count, count);
      }
    }
    const std::string head = fmt::format(
        R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="fp8check on {}" tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3f}">
)",
        as_xml(one_line(record.machine.name)), tests_[kPassed] + tests_[kSkipped] + tests_[kFailed],
        tests_[kFailed], tests_[kSkipped], record.seconds);
    // Failures go first, since a viewer may show only the first of two tests with one name.
    return head + xml_[kFailed] + xml_[kSkipped] + xml_[kPassed] +
           "  </testsuite>\n</testsuites>\n";
  }

 private:
  enum Result : uint8_t { kPassed, kSkipped, kFailed };
  using ByResult = std::array<size_t, 3>;

  /// Whether a case gets a test of its own. If not, it is counted in one for its group.
  bool admit(std::string_view group, Result result) {
    if ((result == kFailed || !lists_only_failures_) && xml_.at(result).size() < kBytesPerResult)
      return true;
    std::string name(group.substr(0, kLongestGroup));
    if (unlisted_.size() >= kMaxGroups && !unlisted_.contains(name)) name = "other kernels";
    ++unlisted_[name].at(result);
    return false;
  }

  void add(std::string_view group, std::string_view name, Result result, std::string_view message,
           std::string_view text) {
    const std::string attribute = as_xml(one_line(message));
    const std::string inside = as_xml(text.substr(0, kLongestText));
    const std::string body =
        result == kFailed ? fmt::format(R"(<failure message="{}">{}</failure>)", attribute, inside)
        : result == kSkipped ? fmt::format(R"(<skipped message="{}"/>)", attribute)
        : text.empty()       ? ""
                             : fmt::format("<system-out>{}</system-out>", inside);
    xml_.at(result) += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n",
                                   as_xml(one_line(group)), as_xml(one_line(name)), body);
    ++tests_.at(result);
  }

  bool lists_only_failures_;
  std::array<std::string, 3> xml_;
  ByResult tests_ = {};
  std::map<std::string, ByResult> unlisted_;
};

std::string account_of(const Record& record, const Entry& entry) {
  const Judgement& judgement = entry.judgement;
  std::string text = replay_line(record.machine_for(entry), entry.line, entry) + "\n";
  if (!judgement.diagnosis.empty()) text += judgement.diagnosis + "\n";
  text += judgement.detail;
  if (!entry.shrunk_line.empty()) text += "Shrunk to: " + entry.shrunk_line + "\n";
  return text + entry.shrunk_detail;
}

}  // namespace

std::string to_junit(const Record& record, const Standing& standing) {
  Suite suite(record.cases.size() > kMaxListedCases);
  for (const Shortfall& shortfall : standing.shortfalls)
    suite.fail("fp8check", shortfall.text, "incomplete", standing.headline);
  for (const Entry& entry : record.cases) {
    const std::string group = entry.kernel +
                              (entry.sanitizer.empty() ? "" : "." + entry.sanitizer) +
                              record.on_other_device(entry);
    if (entry.judgement.verdict == Verdict::refused) {
      suite.skip(group, entry.line, entry.judgement.detail);
    } else if (!entry.failed()) {
      suite.pass(group, entry.line);
    } else if (std::ranges::binary_search(standing.known, &entry)) {
      suite.skip(group, entry.line, "a known failure");
    } else {
      suite.fail(group, entry.line, entry.outcome(), account_of(record, entry));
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
  return std::move(suite).finish(record);
}

}  // namespace fp8check::harness
