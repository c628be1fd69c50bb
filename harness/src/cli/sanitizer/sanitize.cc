#include "cli/sanitizer/sanitize.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "base/stop_signals.h"
#include "cli/sanitizer/log.h"
#include "model/common_keys.h"
#include "record/merge.h"

namespace fp8check::harness {
namespace {

/// The tool takes seconds to start, so cases share a process until something is found.
constexpr size_t kLinesInABatch = 12;
/// Each has a context of its own on the GPU.
constexpr unsigned kMaxJobs = 8;

struct Batch {
  std::string tool;
  std::vector<std::string> lines = {};
  std::optional<Record> result = {};
};

/// memcheck knows whole pages only, so a case runs with each end of its buffers against none.
std::vector<Case> placements_of(const Case& c, const std::string& tool) {
  if (tool != "memcheck" || c[kGuardPage] != GuardPage::none) return {c};
  std::vector<Case> both{c, c};
  both[0].set(kGuardPage, GuardPage::end);
  both[1].set(kGuardPage, GuardPage::start);
  return both;
}

std::vector<Batch> batches_of(const std::vector<Case>& cases, const SanitizerPlan& plan) {
  std::vector<Batch> batches;
  for (const std::string& tool : plan.tools) {
    std::optional<size_t> open;
    for (const Case& given : cases) {
      for (const Case& c : placements_of(given, tool)) {
        const Entry entry{
            .kernel = c.kernel, .line = to_text(c), .judgement = {}, .sanitizer = tool};
        if (plan.suppressions.concern(entry)) {
          batches.push_back({tool, {entry.line}});  // It would only have to run again alone.
          continue;
        }
        if (!open || batches[*open].lines.size() == kLinesInABatch) {
          open = batches.size();
          batches.push_back({tool});
        }
        batches[*open].lines.push_back(entry.line);
      }
    }
  }
  return batches;
}

void blame(Entry& entry, const std::vector<Finding>& findings, const Suppressions& suppressions) {
  std::string account;
  for (const Finding& finding : findings) {
    if (suppressions.cover(entry, finding)) {
      ++entry.suppressed;
      continue;
    }
    entry.findings.push_back(finding);
    entry.judgement.verdict = Verdict::wrong;
    entry.accepted = false;
    account += entry.sanitizer + ": " + describe(finding);
  }
  entry.judgement.detail.insert(0, account);
}

std::optional<Record> run_batch(const Batch& batch, const SanitizerPlan& plan) {
  std::optional<Sanitized> all = replay_under(plan.command, batch.tool, batch.lines);
  if (!all) return std::nullopt;
  std::vector<Entry>& entries = all->record.cases;
  for (Entry& entry : entries) entry.sanitizer = batch.tool;
  std::vector<Finding> untraced = all->findings;
  if (entries.size() > 1 && !untraced.empty()) {
    for (Entry& entry : entries) {
      const std::optional<Sanitized> alone = replay_under(plan.command, batch.tool, {entry.line});
      if (!alone) return std::nullopt;
      blame(entry, alone->findings, plan.suppressions);
      for (const Finding& finding : alone->findings) std::erase(untraced, finding);
    }
    if (!untraced.empty()) {
      entries.front().judgement.diagnosis = fmt::format(
          "A finding came in {} cases run together, from this one on, and in none of them alone.",
          entries.size());
    }
  }
  if (!entries.empty()) blame(entries.front(), untraced, plan.suppressions);
  return std::move(all->record);
}

Record gather(Record record, const std::vector<Batch>& batches) {
  for (const Batch& batch : batches) {
    record.interrupted |= !batch.result;
    if (!batch.result) continue;
    for (const NotRun& item : batch.result->not_run) record.add_not_run(item);
    for (const KernelTotals& kernel : batch.result->kernels) add_totals(record.kernels, kernel);
    std::ranges::copy(batch.result->cases, back_inserter(record.cases));
  }
  for (int64_t i = 0; i < std::ssize(record.cases); ++i) record.cases[i].index = i;
  for (const KernelTotals& kernel : record.kernels)
    record.parts.at(0).kernels.push_back(kernel.name);
  return record;
}

}  // namespace

SanitizerPlan with_defaults(SanitizerPlan plan) {
  // The slowest first.
  if (plan.tools.empty()) plan.tools = {"racecheck", "memcheck", "initcheck", "synccheck"};
  if (plan.jobs == 0)
    plan.jobs = static_cast<int>(std::clamp(std::thread::hardware_concurrency(), 1U, kMaxJobs));
  return plan;
}

Record sanitize(const std::vector<Case>& cases, const SanitizerPlan& plan, const Record& heading) {
  const StopSignals signals;
  const auto start = std::chrono::steady_clock::now();
  std::vector<Batch> batches = batches_of(cases, plan);
  const auto so_far = [&] {
    Record record = gather(heading, batches);
    record.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return record;
  };

  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (size_t i = next++; i < batches.size() && !StopSignals::came(); i = next++) {
        const std::optional<Record> result = run_batch(batches[i], plan);
        const std::lock_guard lock(mutex);
        batches[i].result = result;
        if (result && plan.progress) plan.progress(result->cases, so_far());
      }
    } catch (const std::exception&) {
      const std::lock_guard lock(mutex);
      failure = std::current_exception();
      next = batches.size();
    }
  };
  std::vector<std::jthread> threads(plan.jobs);
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();
  if (failure) std::rethrow_exception(failure);
  return so_far();
}

}  // namespace fp8check::harness
