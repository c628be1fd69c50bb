// The state of the one cluster that is running: its blocks, their threads, and the scheduler.
//
// Each thread is a fiber that runs until it must wait. Asynchronous work is done as late as the
// program allows, and its target holds poison until then, so a missing wait changes the result.
#pragma once

#include <boost/context/fiber.hpp>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "fp8check/emulator/instructions.h"
#include "fp8check/emulator/machine.h"

namespace fp8check::emulator {

inline constexpr int kWarpSize = 32;
/// NaN in every floating-point format.
inline constexpr std::byte kPoison{0xFF};

struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Stops the launch, naming the running thread and the line.
[[noreturn]] void fault(const std::string& what, Site site);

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
  int row;
  int col;
  Shared source;
  Site site;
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
  Groups<Wgmma> multiplies;

  [[nodiscard]] int lane() const { return static_cast<int>(coordinates.thread.x % kWarpSize); }
  [[nodiscard]] int warp() const { return static_cast<int>(coordinates.thread.x / kWarpSize); }
};

using WaitList = std::vector<Thread*>;

struct MBarrier {
  int arrivals = 0;
  int pending = 0;
  int64_t pending_bytes = 0;
  uint32_t phase = 0;
  WaitList waiting;
};

struct Block {
  int rank = 0;
  int running = 0;
  std::vector<std::byte> shared;
  std::vector<Thread> threads;
  std::vector<WaitList> warps;
  std::array<WaitList, 16> barriers;
  std::map<Shared, MBarrier> mbarriers;
};

class Cluster {
 public:
  Cluster(const Grid& grid, int first_block, uint64_t seed);
  ~Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  static Cluster& current();

  /// Runs every thread to its end. Throws Fault.
  void run(const std::function<void()>& kernel);

  [[nodiscard]] Thread& thread() const { return *running_; }
  [[nodiscard]] std::vector<Block>& blocks() { return blocks_; }
  [[nodiscard]] WaitList& barrier() { return barrier_; }

  /// Suspends the running thread until `list` is woken.
  void wait(WaitList& list, const char* what, Site site);
  void wake(WaitList& list);
  /// Work for when no thread can run.
  void defer(std::function<void()> work) { deferred_.push_back(std::move(work)); }

 private:
  void start(Thread& thread, const std::function<void()>& kernel);
  [[nodiscard]] std::string describe_deadlock() const;

  std::vector<Block> blocks_;
  WaitList barrier_;
  WaitList ready_;
  std::deque<std::function<void()>> deferred_;
  Thread* running_ = nullptr;
  boost::context::fiber scheduler_;
  std::exception_ptr failure_;
  std::minstd_rand random_;
};

/// The block that a shared address belongs to. Faults if it has exited.
Block& block_of(Shared address, Site site);
/// The bytes at a shared address, after checking bounds and `alignment`.
std::byte* shared_bytes(Shared address, size_t bytes, size_t alignment, Site site);
/// As check_global, for accesses that need no alignment.
void check_mapped(const void* address, size_t bytes, bool write, Site site);
void land(const std::vector<AsyncCopy>& copies);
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
    fault("the warp has diverged: another lane waits at line " +
              std::to_string(arrived.front()->waiting_at.line),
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
