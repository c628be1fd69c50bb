// What happens before what: vector clocks, carried by barriers, mbarriers, fences and atomics.
//
// Time is one counter for the launch, which each release advances. Threads that pass a barrier hold
// the same immutable VectorClock, so a barrier costs one vector and not one for each thread. A
// vector covers one cluster. What a thread knows through memory, it knows by Signals.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <unordered_map>
#include <vector>

namespace fp8check::emulator {

using Time = uint32_t;
/// The time of an access that is still in flight, and so comes before nothing.
inline constexpr Time kNever = std::numeric_limits<Time>::max();

/// Who acts, numbered within a cluster: a thread, a warp, or the copies that an mbarrier counts.
using Agent = uint32_t;

struct Stamp {
  uint32_t cluster = 0;  ///< Its first block.
  Agent agent = 0;
  Time time = kNever;
};

/// For each agent, the time before which all that it did is known. Zero past its end.
class VectorClock {
 public:
  [[nodiscard]] Time operator[](Agent agent) const {
    return agent < times_.size() ? times_[agent] : 0;
  }
  void raise(Agent agent, Time time) {
    if (agent >= times_.size()) times_.resize(agent + 1);
    times_[agent] = std::max(times_[agent], time);
  }
  void join(const VectorClock& other);

 private:
  std::vector<Time> times_;
};
using SharedClock = std::shared_ptr<const VectorClock>;

struct Signal;

/// A barrier passes on all three, so that one thread may fence and another reach the flag.
struct Signals {
  const Signal* acquired = nullptr;
  const Signal* seen = nullptr;    ///< In flags, but not yet acquired by a fence.
  const Signal* fenced = nullptr;  ///< What the next write of a flag releases.

  void join(const Signals& other);
  friend bool operator==(const Signals&, const Signals&) = default;
};

/// One thread's vector clock: its own accesses, and those of others that it has acquired.
struct ThreadClock {
  uint32_t cluster = 0;
  Agent thread = 0;
  Agent warp = 0;
  Time until = kNever;    ///< When this was copied, if it is a past clock.
  Time converged_at = 0;  ///< When its whole warp was last at one instruction.
  Time met_at = 0;        ///< When the last cluster barrier that it passed ended.
  SharedClock acquired = {};
  Signals signals = {};

  [[nodiscard]] bool knows(Stamp stamp) const {
    if (stamp.cluster != cluster) return false;
    if (stamp.agent == thread) return stamp.time < until;
    return stamp.time < (*acquired)[stamp.agent] ||
           (stamp.agent == warp && stamp.time < converged_at);
  }
};

/// What the threads that arrive at a barrier release: the join of their clocks.
class ReleaseSet {
 public:
  void add(const ThreadClock& clock, Time now);
  void add(Agent agent, Time now) { clock_.raise(agent, now); }
  void add(const ReleaseSet& other);
  [[nodiscard]] const VectorClock& clock() const { return clock_; }
  [[nodiscard]] const Signals& signals() const { return signals_; }

 private:
  VectorClock clock_;
  Signals signals_;
  SharedClock last_joined_;
  Signals last_signals_;
};

/// The clock of a finished ReleaseSet, which each thread that waits for it acquires.
class PublishedClock {
 public:
  PublishedClock() = default;
  explicit PublishedClock(const ReleaseSet& released)
      : clock_(released.clock()), signals_(released.signals()), joined_signals_(signals_) {}

  void acquire_into(ThreadClock& clock);

 private:
  VectorClock clock_;
  Signals signals_;
  /// Threads that shared a clock before share one afterward.
  std::vector<std::pair<SharedClock, SharedClock>> joins_;
  Signals last_signals_;
  Signals joined_signals_;
};

class Flags;

/// A thread's clock at a release through memory, or the union of two Signals.
struct Signal {
  static constexpr uint32_t kSeveral = std::numeric_limits<uint32_t>::max();

  Flags* flags;
  ThreadClock sender;  ///< Its `acquired` is null in a union.
  std::array<const Signal*, 2> earlier;
  // Over all that it leads to, so that a search can pass it by.
  Time latest;
  uint32_t cluster;

  mutable uint32_t visited_in = 0;
  mutable const Signal* last_answer = nullptr;
};

/// Either may be null.
const Signal* unite(const Signal* first, const Signal* second);

/// Words of memory through which threads signal: one releases and writes the word, and another
/// reads it and acquires. Any word may be one, so a clock holds a graph of them and not a vector.
class Flags {
 public:
  /// `clock.until` must be the present.
  const Signal* release(const ThreadClock& clock);
  const Signal* add(Signal signal) { return &signals_.emplace_back(std::move(signal)); }

  [[nodiscard]] bool is_unused() const { return signals_.empty(); }
  [[nodiscard]] const Signal* held_by(uint64_t word) const;
  void store(uint64_t word, const Signal* signal) { words_[word] = signal; }

  /// Whether `stamp` came before a release that `clock` has acquired.
  [[nodiscard]] bool carry(Stamp stamp, const ThreadClock& clock);

 private:
  std::deque<Signal> signals_;
  std::unordered_map<uint64_t, const Signal*> words_;
  std::vector<const Signal*> to_visit_;
  uint32_t searches_ = 0;
};

}  // namespace fp8check::emulator
