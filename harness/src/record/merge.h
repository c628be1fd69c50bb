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

}  // namespace fp8check::harness
