#include "report/run_log.h"

#include <algorithm>

namespace fp8check::harness {

Record record_of(Record heading, const CampaignResult& result, bool accept_bounded) {
  Record record = std::move(heading);
  record.parts.resize(1);
  record.interrupted = result.interrupted;
  record.seconds = result.elapsed.count();
  for (const Tally::Kernel& kernel : result.tally.kernels()) {
    record.parts[0].kernels.push_back(kernel.subject->name);
    record.kernels.push_back({kernel.subject->name, kernel.coverage, kernel.seconds});
  }
  record.cases = result.entries;
  std::ranges::sort(record.cases, {}, &Entry::index);
  for (Entry& entry : record.cases)
    entry.accepted = accept_bounded && entry.judgement.verdict == Verdict::bounded;
  return record;
}

}  // namespace fp8check::harness
