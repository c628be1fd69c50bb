// The state of a thread, and of the warp, the warpgroup and the block that it belongs to.
#pragma once

#include <boost/context/fiber.hpp>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "fp8check/emulator/instructions.h"
#include "history.h"

namespace fp8check::emulator {

inline constexpr int kWarpSize = 32;
inline constexpr uint32_t kAllLanes = ~0U;
inline constexpr int kWarpgroupWarps = 4;
/// NaN in every floating-point format.
inline constexpr std::byte kPoison{0xFF};

// As on Hopper, a shared address holds its block's rank, and the first kilobyte is reserved.
inline constexpr int kRankShift = 24;
inline constexpr Shared kOffsetMask = (1U << kRankShift) - 1;
inline constexpr Shared kReserved = 1024;
constexpr size_t rank_of(Shared address) { return address >> kRankShift; }
constexpr int64_t offset_of(Shared address) { return int64_t{address & kOffsetMask} - kReserved; }

/// A swizzle of rows of 16 << `bits` bytes is a function of the address: bits from 7 flip those
/// from 4.
constexpr Shared swizzle(Shared address, int bits) {
  return address ^ (address >> 3 & ((1U << bits) - 1) << 4);
}

constexpr int warps_in(const Grid& grid) { return (grid.threads + kWarpSize - 1) / kWarpSize; }
/// Those of its lanes follow it.
constexpr Agent warp_agent(int rank, int warp, const Grid& grid) {
  return (rank * warps_in(grid) + warp) * (kWarpSize + 1);
}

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
  void commit() { committed_.push_back(std::exchange(open_, {})); }

  /// The operations of all but the last `pending` groups, oldest first.
  std::vector<Operation> take_all_but(int64_t pending) {
    std::vector<Operation> due;
    for (; std::ssize(committed_) > std::max<int64_t>(pending, 0); committed_.pop_front()) {
      std::ranges::move(committed_.front(), back_inserter(due));
    }
    return due;
  }
  std::vector<Operation> take_all() {
    if (!open_.empty()) commit();
    return take_all_but(0);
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

/// Sixteen bytes of shared memory, of which the first `bytes` have a place in global memory.
struct Chunk {
  Shared address;
  uint32_t bytes;
  std::byte* global;
};

/// Combines a chunk's bytes with those that are in global memory.
using Reduction = std::function<void(std::byte* target, const std::byte* source, size_t bytes)>;

struct BulkStore {
  std::vector<Chunk> chunks;
  Reduction reduction;  ///< Empty for a copy.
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

  // Its part in the collective that it waits at.
  void* operands = nullptr;
  uint32_t members = 0;
  int instruction = 0;

  Groups<AsyncCopy> copies;
  Groups<BulkStore> stores;
  Groups<IssuedWgmma> multiplies;
  std::optional<Agent> stores_agent;  ///< Stands for the writes of its bulk stores.

  ThreadClock clock;
  std::vector<Time> proxy_fences;
  Time mbarrier_fence_at = 0;
  bool is_after_earlier_grid = false;
  bool has_fenced_wgmma = false;
  std::optional<uint32_t> cluster_phase;  ///< At which it has arrived, and not yet waited.

  [[nodiscard]] Issue issue() const;
  [[nodiscard]] int lane() const { return static_cast<int>(coordinates.thread.x % kWarpSize); }
  [[nodiscard]] int warp() const { return static_cast<int>(coordinates.thread.x / kWarpSize); }
};

using WaitList = std::vector<Thread*>;

struct Warp {
  WaitList waiting;
  uint32_t arrived = 0;
  uint32_t absent = 0;  ///< The lanes that have exited, or that the block is too small to have.
};

/// Rows of 32 bytes of K, in the tile that a matrix descriptor names.
struct SharedOperand {
  uint64_t descriptor = 0;
  int first_row = 0;
  int rows = 0;
  bool is_transposed = false;
};

/// What a warp's wgmma will have read when it has completed.
struct WgmmaReads {
  std::array<SharedOperand, 2> operands;
  Issue issue;
  Access access;
};

struct Warpgroup {
  std::array<std::list<WgmmaReads>, kWarpgroupWarps> in_flight;
  uint64_t completed = 0;
  WaitList waiting;
  std::optional<Agent> agent;
  PublishedClock published;
};

struct NamedBarrier {
  int arrived = 0;   ///< A warp counts as 32, whatever lanes it has left.
  int expected = 0;  ///< Or zero for all.
  int voters = 0;
  int votes = 0;
  Access first = {};
  ReleaseSet released = {};
  WaitList waiting = {};
};

struct MBarrier {
  int arrivals = 0;  ///< Zero once it has been invalidated.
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
  ReleaseSet exited;
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  std::map<int, Warpgroup> warpgroups;
  std::array<NamedBarrier, 16> barriers;
  std::map<Shared, MBarrier> mbarriers;
};

}  // namespace fp8check::emulator
