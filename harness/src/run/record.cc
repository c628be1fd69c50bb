#include "run/record.h"

#include <fmt/core.h>

#include "run/record_header.h"

namespace fp8check::harness {
namespace {

OrderedJson entry_json(const Entry& entry) {
  OrderedJson json{{"index", entry.index},
                   {"kernel", entry.kernel},
                   {"case", entry.line},
                   {"verdict", name_of(entry.judgement.verdict)}};
  const auto add = [&](const char* key, const std::string& text) {
    if (!text.empty()) json[key] = text;
  };
  add("arithmetic", entry.judgement.arithmetic);
  add("digest", entry.digest != 0 ? fmt::format("{:016x}", entry.digest) : "");
  add("detail", entry.judgement.detail);
  add("shrunk_case", entry.shrunk_line);
  add("shrunk_detail", entry.shrunk_detail);
  return json;
}

/// XML 1.0 cannot hold most control characters at all, and other bytes may not be UTF-8.
std::string escaped(std::string_view text) {
  std::string xml;
  for (const char letter : text) {
    const bool printable = (letter >= ' ' && letter <= '~') || letter == '\n';
    const bool markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    xml += markup ? fmt::format("&#{};", static_cast<int>(letter))
                  : std::string(1, printable ? letter : '?');
  }
  return xml;
}

}  // namespace

std::string to_json(const RunRecord& record) {
  const CampaignResult& result = record.result;
  OrderedJson json = record_header("run", record.device);
  if (record.seed) json["seed"] = *record.seed;
  json["shard"] = record.shard;
  json["interrupted"] = result.interrupted;
  json["seconds"] = result.elapsed.count();
  json["summary"]["cases"] = result.tally.cases();
  for (const Verdict verdict : kVerdicts)
    json["summary"][std::string(name_of(verdict))] = result.tally.count(verdict);
  for (const Tally::Kernel& kernel : result.tally.kernels()) {
    for (const Tally::Count& count : kernel.coverage) {
      json["coverage"][kernel.subject->name][count.group][count.name] = count.cases;
    }
  }
  json["cases"] = OrderedJson::array();
  for (const Entry& entry : result.entries) json["cases"].push_back(entry_json(entry));
  return record_text(json);
}

std::string to_junit(const RunRecord& record) {
  std::string cases;
  int64_t failures = 0;
  for (const Entry& entry : record.result.entries) {
    const Verdict verdict = entry.judgement.verdict;
    cases += fmt::format(R"(    <testcase classname="{}" name="{}">)", escaped(entry.kernel),
                         escaped(entry.line));
    if (verdict == Verdict::refused) {
      cases += fmt::format(R"(<skipped message="{}"/>)", escaped(entry.judgement.detail));
    } else if (verdict == Verdict::wrong ||
               (verdict == Verdict::bounded && !record.accepts_bounded)) {
      ++failures;
      const std::string shrunk =
          entry.shrunk_line.empty() ? "" : "Shrunk to: " + entry.shrunk_line + "\n";
      cases += fmt::format(R"(<failure message="{}">{}</failure>)", name_of(verdict),
                           escaped(entry.judgement.detail + shrunk + entry.shrunk_detail));
    }
    cases += "</testcase>\n";
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="fp8check on {}" tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                     escaped(record.device.name), record.result.entries.size(), failures,
                     record.result.tally.count(Verdict::refused), record.result.elapsed.count(),
                     cases);
}

}  // namespace fp8check::harness
