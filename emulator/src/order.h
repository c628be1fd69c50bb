// What happens before what: vector clocks, carried by barriers, mbarriers, fences and atomics.
//
// Time is one counter for the launch, which each release advances. Threads that pass a barrier hold
// the same immutable VectorClock, so a barrier costs one vector and not one for each thread.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <vector>

namespace fp8check::emulator {

using Time = uint32_t;
/// The time of an access that is still in flight, and so comes before nothing.
inline constexpr Time kNever = std::numeric_limits<Time>::max();

/// Who acts, numbered within a cluster: a thread, a warp, or the copies that an mbarrier counts.
using Agent = uint32_t;

struct Stamp {
  Agent agent = 0;
  Time time = kNever;
};

/// For each index, the time before which all that it did is known. Zero past its end.
class Times {
 public:
  [[nodiscard]] Time operator[](size_t index) const {
    return index < times_.size() ? times_[index] : 0;
  }
  [[nodiscard]] size_t size() const { return times_.size(); }
  void set(size_t index, Time time) {
    if (index >= times_.size()) times_.resize(index + 1);
    times_[index] = time;
  }
  void join(const Times& other);

 private:
  std::vector<Time> times_;
};

struct VectorClock {
  Times agents;
  Times flags;  ///< See Flags.

  void join(const VectorClock& other) {
    agents.join(other.agents);
    flags.join(other.flags);
  }
};
using SharedClock = std::shared_ptr<const VectorClock>;

/// One thread's vector clock: its own accesses, and those of others that it has acquired.
struct ThreadClock {
  Agent thread = 0;
  Agent warp = 0;
  Time since = 0;       ///< The cluster's start. Before it, agents' numbers meant others.
  Time until = kNever;  ///< When this was copied, if it is a past clock.
  SharedClock acquired;

  [[nodiscard]] bool knows(Stamp stamp) const {
    const bool own = stamp.agent == thread || stamp.agent == warp;
    return stamp.time >= since && stamp.time < (own ? until : acquired->agents[stamp.agent]);
  }
};

/// What the threads that arrive at a barrier release: the join of their clocks.
class ReleaseSet {
 public:
  void add(const ThreadClock& clock, Time now);
  void add(Agent agent, Time now) { clock_.agents.set(agent, now); }
  [[nodiscard]] const VectorClock& clock() const { return clock_; }

 private:
  VectorClock clock_;
  SharedClock last_joined_;
};

/// The clock of a finished ReleaseSet, which each thread that waits for it acquires.
class PublishedClock {
 public:
  PublishedClock() = default;
  explicit PublishedClock(VectorClock clock) : clock_(std::move(clock)) {}

  void acquire_into(ThreadClock& clock);

 private:
  VectorClock clock_;
  /// Threads that shared a clock before share one afterward.
  std::vector<std::pair<SharedClock, SharedClock>> joins_;
};

/// Words of global memory through which blocks signal: one fences and then changes the word
/// atomically, and another does the same in the other order. Clusters run one after another, so
/// a flag keeps the clocks of its senders, and a clock only the time at which it read the flag.
class Flags {
 public:
  /// An atomic on `word` at `now`. `fenced` is the thread's clock at its last fence, if it has had
  /// one. What its next fence will acquire is added to `seen`.
  void pass(const void* word, const ThreadClock& fenced, Time now, Times& seen);
  /// Whether `stamp` came before a signal that `clock` has acquired.
  [[nodiscard]] bool carry(Stamp stamp, const ThreadClock& clock) const;

 private:
  struct Signal {
    ThreadClock sender;
    Time time;
  };
  struct Flag {
    std::vector<Signal> signals;
    Times known;  ///< The flags that its senders had acquired.
  };

  std::map<const void*, size_t> numbers_;
  std::vector<Flag> flags_;
};

}  // namespace fp8check::emulator
