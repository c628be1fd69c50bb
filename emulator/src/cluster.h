// The state of the one cluster that is running: its blocks, their threads, and the scheduler.
//
// Each thread is a fiber that runs until it must wait. Asynchronous work is mostly done as late as
// the program allows, and its target holds poison until then.
#pragma once

#include <boost/context/fiber.hpp>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "fp8check/emulator/instructions.h"
#include "fp8check/emulator/machine.h"
#include "history.h"

namespace fp8check::emulator {

inline constexpr int kWarpSize = 32;
/// NaN in every floating-point format.
inline constexpr std::byte kPoison{0xFF};

/// Carries a Fault out of the launch that it stops.
struct FaultError : std::runtime_error {
  FaultError(Fault::Kind of_kind, const std::string& message)
      : std::runtime_error(message), kind(of_kind) {}

  Fault::Kind kind;
};

/// Such as "kernel.cuh:63".
std::string describe(Site site);
std::string fault_text(const std::string& what, Site site, uint32_t block, uint32_t thread);
/// Stops the launch, naming the line and the thread: by default, the running one.
[[noreturn]] void fault(Fault::Kind kind, const std::string& what, Site site, uint32_t block,
                        uint32_t thread);
[[noreturn]] void fault(Fault::Kind kind, const std::string& what, Site site);

// As on Hopper, a shared address holds its block's rank, and the first kilobyte is reserved.
inline constexpr int kRankShift = 24;
inline constexpr Shared kOffsetMask = (1U << kRankShift) - 1;
inline constexpr Shared kReserved = 1024;
constexpr size_t rank_of(Shared address) { return address >> kRankShift; }
constexpr int64_t offset_of(Shared address) { return int64_t{address & kOffsetMask} - kReserved; }

/// What outlives a cluster.
struct Launch {
  bool detects_races = true;
  Time now = 0;
  Flags flags = {};
  History shared_history = {};
  History global_history = {};
  GlobalCells global_cells = {};

  /// A time that is later than every access so far.
  Time tick() { return ++now; }
};

/// Where a thread stood when it issued an instruction that reads shared memory later.
struct Issue {
  ThreadClock clock;
  Time proxy_fence_at = 0;
};

/// A thread's asynchronous operations, in the groups that it has committed them to.
template <class Operation>
class Groups {
 public:
  void add(Operation operation) { open_.push_back(std::move(operation)); }
  void commit() { committed_.push_back(take_open()); }
  std::vector<Operation> take_open() { return std::exchange(open_, {}); }

  /// The operations of all but the last `pending` groups, oldest first.
  std::vector<Operation> take_all_but(int pending) {
    std::vector<Operation> due;
    for (; std::ssize(committed_) > pending; committed_.pop_front()) {
      due.insert(due.end(), committed_.front().begin(), committed_.front().end());
    }
    return due;
  }

 private:
  std::vector<Operation> open_;
  std::list<std::vector<Operation>> committed_;
};

struct AsyncCopy {
  Shared target;
  int bytes;
  std::array<std::byte, 16> data;
  Site site;
};

struct TmaStore {
  TensorMap map;
  BoxPlace at;
  Shared source;
  Site site;
  Issue issue;
};

struct IssuedWgmma {
  Wgmma instruction;
  Issue issue;  ///< Kept by lane 0 only.
};

struct Block;

struct Thread {
  Coordinates coordinates{};
  Block* block = nullptr;
  boost::context::fiber fiber;
  const char* waiting_for = nullptr;
  Site waiting_at;
  void* operands = nullptr;  ///< Its part in the collective that it waits at.
  Groups<AsyncCopy> copies;
  Groups<TmaStore> stores;
  Groups<IssuedWgmma> multiplies;

  ThreadClock clock;
  ThreadClock fenced;  ///< At its last __threadfence. Its `acquired` is null before the first.
  Times flags_seen;    ///< What its next __threadfence acquires.
  Time proxy_fence_at = 0;
  Time mbarrier_fence_at = 0;
  bool has_fenced_wgmma = false;

  [[nodiscard]] Issue issue() const;
  [[nodiscard]] int lane() const { return static_cast<int>(coordinates.thread.x % kWarpSize); }
  [[nodiscard]] int warp() const { return static_cast<int>(coordinates.thread.x / kWarpSize); }
};

using WaitList = std::vector<Thread*>;

struct MBarrier {
  int arrivals = 0;
  int pending = 0;
  int64_t pending_bytes = 0;
  uint32_t phase = 0;
  WaitList waiting = {};

  Access init = {};
  Agent copies = 0;  ///< Stands for the copies that complete on it.
  ReleaseSet released = {};
  PublishedClock published = {};  ///< Of its last finished phase.
};

struct Block {
  int rank = 0;
  int running = 0;
  std::vector<std::byte> shared;
  std::vector<Cell> cells;
  std::map<Agent, Access> visits;  ///< The last by each thread of another block.
  std::vector<Thread> threads;
  std::vector<WaitList> warps;
  std::array<WaitList, 16> barriers;
  std::map<Shared, MBarrier> mbarriers;
};

class Cluster {
 public:
  Cluster(Launch& of_launch, const Grid& grid, int first_block, uint64_t seed);
  ~Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  static Cluster& current() { return *current_; }

  /// Runs every thread to its end. Throws FaultError.
  void run(const std::function<void()>& kernel);

  [[nodiscard]] Thread& thread() const { return *running_; }
  [[nodiscard]] std::vector<Block>& blocks() { return blocks_; }
  [[nodiscard]] WaitList& barrier() { return barrier_; }

  /// Suspends the running thread until `list` is woken.
  void wait(WaitList& list, const char* what, Site site);
  void wake(WaitList& list);
  /// Work that a GPU does in the background.
  void defer(std::function<void()> work) { deferred_.push_back(std::move(work)); }

  Agent add_agent() { return agents_++; }
  /// A fault that stands unless a more telling one is found before the cluster ends.
  void suspect(Fault fault) {
    if (!suspicion_) suspicion_ = std::move(fault);
  }

  Launch& launch;
  Time met_at = 0;  ///< When the last cluster barrier ended.

 private:
  static constinit thread_local Cluster* current_;

  void finish(Thread& thread);
  void do_deferred_work();
  void start(Thread& thread, const std::function<void()>& kernel);
  [[nodiscard]] std::string describe_deadlock() const;

  std::vector<Block> blocks_;
  WaitList barrier_;
  WaitList ready_;
  std::vector<std::function<void()>> deferred_;
  Thread* running_ = nullptr;
  boost::context::fiber scheduler_;
  std::exception_ptr failure_;
  std::minstd_rand random_;
  bool copies_early_;
  Agent agents_ = 0;
  std::optional<Fault> suspicion_;
};

/// The block that a shared address belongs to. Faults if it has exited.
Block& block_of(Shared address, Site site);
/// The bytes at a shared address, after checking bounds and `alignment`.
std::byte* shared_bytes(Shared address, size_t bytes, size_t alignment, Site site);
/// As shared_bytes, and checked for races.
std::byte* reach_shared(const Thread& thread, const Access& access, Shared address, size_t bytes);
/// As check_global, for the first bytes of an aligned cell.
void reach_global(const ThreadClock& clock, const Access& access, const void* address,
                  size_t bytes);
/// Those who learn of `agent` from now on may read the copies.
void land(const std::vector<AsyncCopy>& copies, Agent agent);
/// The mbarrier at an address, once the running thread is known to be allowed to use it.
MBarrier& use_mbarrier(Shared address, Site site);
void mbarrier_complete_bytes(Shared barrier, int bytes, Site site);

/// The 128-byte swizzle is a function of the address: bits 7 to 9 flip bits 4 to 6.
constexpr Shared swizzle(Shared address) { return address ^ (address >> 3 & 0x70); }

/// Waits for the whole warp. The last lane to come calls `perform` with every lane's operands.
template <class Operands, class Perform>
void warp_collective(Operands& mine, Site site, Perform perform) {
  Cluster& cluster = Cluster::current();
  Thread& self = cluster.thread();
  WaitList& arrived = self.block->warps[self.warp()];
  if (!arrived.empty() && arrived.front()->waiting_at.line != site.line) {
    fault(Fault::Kind::divergence,
          "the warp has diverged: another lane waits at " + describe(arrived.front()->waiting_at),
          site);
  }
  self.operands = &mine;
  if (arrived.size() + 1 < kWarpSize) return cluster.wait(arrived, "the rest of its warp", site);

  std::array<Operands*, kWarpSize> lanes{};
  lanes[self.lane()] = &mine;
  for (const Thread* other : arrived)
    lanes[other->lane()] = static_cast<Operands*>(other->operands);
  perform(lanes);
  cluster.wake(arrived);
}

}  // namespace fp8check::emulator
