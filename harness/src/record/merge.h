// Puts shards, replays and benches together.
#pragma once

#include "record/record.h"

namespace fp8check::harness {

/// Adds a kernel's counts to those of the same name.
void add_totals(std::vector<KernelTotals>& kernels, const KernelTotals& kernel);

/// Merges records into runs, the oldest first. The shards of a seed become one part, which is the
/// unsharded run once they are all there. A record starts a new run if its commit or its kind of
/// device is new, or if it repeats a shard or a benchmark that the run has.
std::vector<Record> gather_runs(std::vector<Record> records);

/// That of the last record to start which names one, without "-dirty".
std::string latest_commit(const std::vector<Record>& records);

/// Whether a run is only history beside those of `commit`. One that names no commit may well be
/// of that one, so it is not, unless it is older than the format that records commits.
bool is_history(const Record& run, std::string_view commit);

/// Makes one record of several runs of a commit, in which every failure and shortfall stands. Its
/// device is the newest kind, and the parts and suites of any other name their own. Of a repeated
/// benchmark it keeps the last timing, and every wrong result.
Record join_runs(std::vector<Record> runs);

}  // namespace fp8check::harness
