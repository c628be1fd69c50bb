// A cluster that has started: its blocks, their threads, and the scheduler.
//
// Each thread is a fiber that runs until it must wait. Asynchronous work is mostly done as late as
// the program allows, and its target holds poison until then.
#pragma once

#include <functional>
#include <random>

#include "faults.h"
#include "threads.h"

namespace fp8check::emulator {

/// What outlives a cluster.
struct Launch {
  Grid grid;
  bool detects_races = true;
  Time now = 0;
  /// Counts whatever could end a poll: a flag that changed, a phase that ended, an exit.
  uint64_t changes = 0;
  bool has_overlapped = false;                 ///< Whether two clusters have been alive at once.
  std::span<const std::byte> late_input = {};  ///< To be read only after one of these waits.
  std::vector<Stamp> waits_for_earlier_grid = {};
  Flags flags = {};
  History global_history = {};
  GlobalCells global_cells = {};

  /// A time that is later than every access so far.
  Time tick() { return ++now; }
};

struct ClusterBarrier {
  int arrived = 0;
  uint32_t phase = 0;
  Time ended_at = 0;
  ReleaseSet released;
  PublishedClock published;
  WaitList waiting;
};

/// The threads of a collective, by lane. Null for those that take no part.
using Lanes = std::array<Thread*, kWarpSize>;

class Cluster {
 public:
  Cluster(Launch& of_launch, int first_block, uint64_t seed, const std::function<void()>& kernel);
  ~Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  static Cluster& current() { return *current_; }

  /// Runs until every thread has ended, waits, or polls. Returns how many of them polled again.
  /// Throws FaultError.
  size_t advance();
  [[nodiscard]] bool has_ended() const;
  /// Whether a cluster that has yet to start might help it on.
  [[nodiscard]] bool polls_a_flag() const { return !flag_pollers_.empty(); }
  [[nodiscard]] std::string describe_waits() const;

  [[nodiscard]] Thread& thread() const { return *running_; }
  [[nodiscard]] std::vector<Block>& blocks() { return blocks_; }
  [[nodiscard]] bool is_strict() const { return launch.grid.is_strict; }
  [[nodiscard]] Stamp stamp(Agent agent) const { return {first_block_, agent, launch.now}; }

  /// Suspends the running thread until `list` is woken.
  void wait(WaitList& list, const char* what, Site site);
  /// The same, but it is also woken when no thread can go on, since it may give up.
  void poll(WaitList& list, const char* what, Site site);
  void poll_flag(Site site) { poll(flag_pollers_, "a flag in memory", site); }
  /// Lets every thread that can run do so first.
  void yield();
  void wake(WaitList& list);
  /// Work that a GPU does in the background.
  void defer(std::function<void()> work) { deferred_.push_back(std::move(work)); }

  /// Waits for the lanes of `members` to come with the same `instruction`. It is true in the last,
  /// which gets `lanes` and must wake the others.
  bool meet(uint32_t members, int instruction, void* operands, Site site, Lanes& lanes);
  void wake_others(const Lanes& lanes);

  Agent add_agent() { return agents_++; }
  /// A fault that stands unless a more telling one is found before the cluster ends.
  void suspect(Fault fault) {
    if (!suspicion_) suspicion_ = std::move(fault);
  }

  Launch& launch;
  History shared_history;
  ClusterBarrier barrier;

 private:
  static constinit thread_local Cluster* current_;

  void start(Thread& thread, const std::function<void()>& kernel);
  void suspend();
  [[nodiscard]] bool is_thread_next() const;
  // `own` is where the caller's fiber is kept until it is resumed.
  void run_next_thread(boost::context::fiber& own);
  void switch_fiber(boost::context::fiber& own, boost::context::fiber& next);
  void finish(Thread& thread);
  void leave_warp(Thread& thread);
  void do_deferred_work();

  uint32_t first_block_;
  std::vector<Block> blocks_;
  WaitList ready_;
  WaitList flag_pollers_;
  std::vector<WaitList*> polled_;
  std::vector<std::function<void()>> deferred_;
  Thread* running_ = nullptr;
  boost::context::fiber scheduler_;
  boost::context::fiber* suspended_ = nullptr;  ///< For the fiber that has just switched away.
  std::exception_ptr failure_;
  std::minstd_rand random_;
  bool copies_early_;
  Agent agents_;
  std::optional<Fault> suspicion_;
};

/// Fisher and Yates. Unlike std::shuffle, it is the same in every standard library.
template <class T>
void shuffle(std::vector<T>& items, std::minstd_rand& random) {
  for (size_t left = items.size(); left > 1; --left) {
    std::swap(items[left - 1], items[random() % left]);
  }
}

/// A generator's first values lie close together for seeds that do.
inline std::minstd_rand seeded(uint64_t seed) {
  return std::minstd_rand(seed * 0x9E3779B97F4A7C15 >> 32);
}

/// The last lane of `members` to come calls `perform` with every lane's operands, or null.
template <class Operands, class Perform>
void collective(uint32_t members, int instruction, Operands& mine, Site site, Perform perform) {
  Cluster& cluster = Cluster::current();
  Lanes lanes;
  if (!cluster.meet(members, instruction, &mine, site, lanes)) return;
  std::array<Operands*, kWarpSize> operands;
  std::ranges::transform(lanes, operands.begin(), [](const Thread* lane) {
    return lane != nullptr ? static_cast<Operands*>(lane->operands) : nullptr;
  });
  perform(operands);
  cluster.wake_others(lanes);
}

/// For an instruction that all 32 lanes must run at the same line.
template <class Operands, class Perform>
void warp_collective(Operands& mine, Site site, Perform perform) {
  collective(kAllLanes, site.line, mine, site, [&](const auto& lanes) {
    if (std::ranges::count(lanes, nullptr) > 0) {
      fault(Fault::Kind::divergence, "it needs all 32 lanes of its warp, and some are gone", site);
    }
    perform(lanes);
  });
}

}  // namespace fp8check::emulator
