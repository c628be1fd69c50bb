// Starts a grid's clusters. One runs at a time, unless it polls for what another must write.
#include <fmt/core.h>

#include <numeric>

#include "cluster.h"

namespace fp8check::emulator {
namespace {

/// A thread that reads a flag twice need not be waiting for it.
constexpr int kRoundsBeforeAnotherCluster = 4;
/// Nor is a loop that gives up after a number of tries a deadlock.
constexpr size_t kFruitlessPolls = size_t{1} << 20;

void check_launch(const Grid& grid, const Config& config) {
  const int cluster_limit = config.architecture < 90 ? 1 : grid.is_strict ? 8 : 16;
  if (grid.blocks < 1 || grid.threads < 1 || grid.threads > 1024 ||
      grid.shared_bytes > config.max_shared_bytes() || grid.cluster < 1 ||
      grid.cluster > cluster_limit || grid.blocks % grid.cluster != 0) {
    throw FaultError(
        Fault::Kind::launch,
        fmt::format(
            "sm_{} cannot launch {} blocks of {} threads and {} shared bytes in clusters of {}",
            config.architecture, grid.blocks, grid.threads, grid.shared_bytes, grid.cluster));
  }
}

void run_clusters(const Grid& grid, Machine& machine, const std::function<void()>& kernel) {
  const Config& config = machine.config();
  const uint64_t seed = machine.schedule_seed();
  // A GPU promises no order of blocks. The last of these starts first.
  std::vector<int> unstarted(grid.blocks / grid.cluster);
  std::iota(unstarted.begin(), unstarted.end(), 0);
  std::minstd_rand random = seeded(~seed);
  shuffle(unstarted, random);
  const size_t resident = config.multiprocessors *
                          config.blocks_per_multiprocessor(grid.threads, grid.shared_bytes) /
                          grid.cluster;

  Launch launch{grid, config.detects_races};
  const auto late_input = std::exchange(machine.late_input, {});
  if (grid.is_dependent && config.detects_races) launch.late_input = late_input;
  std::list<Cluster> alive;
  const auto start_another = [&] {
    alive.emplace_back(launch, unstarted.back() * grid.cluster, seed, kernel);
    unstarted.pop_back();
  };
  int rounds = 0;
  size_t polls = 0;
  while (!alive.empty() || !unstarted.empty()) {
    if (alive.empty()) start_another();
    const uint64_t before = launch.changes;
    for (Cluster& cluster : alive) polls += cluster.advance();
    ++rounds;
    if (launch.changes != before) {
      alive.remove_if([](const Cluster& cluster) { return cluster.has_ended(); });
      rounds = 0;
      polls = 0;
      continue;
    }

    const bool needs_another =
        !unstarted.empty() && std::ranges::any_of(alive, &Cluster::polls_a_flag);
    if (needs_another && rounds >= kRoundsBeforeAnotherCluster && alive.size() <= resident) {
      // Kernels that wait on blocks count on the order in which every GPU has started them.
      if (!std::exchange(launch.has_overlapped, true)) std::ranges::sort(unstarted, std::greater());
      start_another();
      rounds = 0;
      polls = 0;
    } else if (polls > kFruitlessPolls) {
      const char* const remark = needs_another ? ", with no room on the GPU for another block" : "";
      throw FaultError(Fault::Kind::deadlock,
                       fmt::format("deadlock{}{}", remark, alive.front().describe_waits()));
    }
  }
}

}  // namespace

Dims Grid::block_index(uint32_t block) const {
  if (shape[0] == 0) return {block, 0, 0};
  Dims clusters;
  std::ranges::transform(shape, cluster_shape, clusters.begin(), std::divides());
  Dims index = unravel(block / cluster, clusters);
  const Dims inside = unravel(block % cluster, cluster_shape);
  for (size_t i = 0; i < index.size(); ++i) index[i] = index[i] * cluster_shape[i] + inside[i];
  return index;
}

void run_grid(const Grid& grid, const std::function<void()>& kernel) {
  Machine& machine = Machine::current();
  if (machine.faulted()) return;
  try {
    check_launch(grid, machine.config());
    if (machine.config().runs_kernels) run_clusters(grid, machine, kernel);
  } catch (const FaultError& failure) {
    machine.record_fault({failure.kind, failure.what()});
  }
}

}  // namespace fp8check::emulator
