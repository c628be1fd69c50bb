#include "cli/sanitizer/sample.h"

#include <fmt/format.h>

#include <utility>

#include "ops/registry.h"

namespace fp8check::harness {
namespace {

constexpr size_t kSampleSize = 24;
/// racecheck slows a kernel a thousandfold.
constexpr double kMaxSampledWork = 2e8;

std::vector<Case> sample_of(const Record& record, const Subject& subject) {
  const bool is_replay = !record.parts.front().seed;
  std::vector<Case> fit;
  for (const Entry& entry : record.cases) {
    if (entry.judgement.verdict == Verdict::refused) continue;
    const Case c = parse_case(entry.line, std::span(&subject, 1));
    if (is_replay || work_of(c) <= kMaxSampledWork) fit.push_back(c);
  }
  if (is_replay || fit.size() <= kSampleSize) return fit;
  std::vector<Case> sample;
  sample.reserve(kSampleSize);
  for (size_t i = 0; i < kSampleSize; ++i) sample.push_back(fit[i * fit.size() / kSampleSize]);
  return sample;
}

}  // namespace

void sanitize_a_sample(Record& record, const Subject& subject, const SanitizerPlan& plan,
                       const std::function<std::string(const Case&)>& replay_command,
                       std::ostream& out) {
  Record heading;
  heading.parts = {{.source = fmt::format("a sample under {}", fmt::join(plan.tools, ", "))}};
  const Record found = sanitize(sample_of(record, subject), plan, heading);
  out << fmt::format("{} runs under {}\n", found.cases.size(), fmt::join(plan.tools, ", "));

  bool is_first_failure = true;
  for (Entry entry : found.cases) {
    entry.part = static_cast<int>(record.parts.size());
    if (entry.judgement.verdict != Verdict::exact) {
      entry.replay = replay_command(parse_case(entry.line, std::span(&subject, 1)));
    }
    if (entry.judgement.verdict == Verdict::wrong && std::exchange(is_first_failure, false)) {
      out << fmt::format("\nA case is wrong under {}:\n  {}\n{}{}\n", entry.sanitizer, entry.replay,
                         entry.judgement.detail, entry.judgement.diagnosis);
    }
    // Whether bounded passes has been settled by the same case, outside the tool.
    entry.accepted = entry.judgement.verdict == Verdict::bounded;
    record.cases.push_back(entry);
  }
  record.parts.push_back(found.parts.front());
  for (const NotRun& item : found.not_run) record.add_not_run(item);
  record.interrupted |= found.interrupted;
  record.seconds += found.seconds;
}

}  // namespace fp8check::harness
