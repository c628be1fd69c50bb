// What happens before what: vector clocks, carried by barriers, mbarriers, fences and atomics.
//
// Time is one counter for the launch, which each release advances. Threads that have met hold the
// same immutable Clock, so a barrier costs one vector and not one for each thread.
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

struct Clock {
  Times agents;
  Times flags;  ///< See Flags.

  void join(const Clock& other) {
    agents.join(other.agents);
    flags.join(other.flags);
  }
};
using SharedClock = std::shared_ptr<const Clock>;

/// What one thread knows to have happened in its cluster.
struct View {
  Agent thread = 0;
  Agent warp = 0;
  Time since = 0;       ///< The cluster's start. Before it, agents' numbers meant others.
  Time until = kNever;  ///< When the view was taken, if it is a past one.
  SharedClock clock;

  [[nodiscard]] bool knows(Stamp stamp) const {
    const bool own = stamp.agent == thread || stamp.agent == warp;
    return stamp.time >= since && stamp.time < (own ? until : clock->agents[stamp.agent]);
  }
};

/// Gathers what the threads that arrive at a barrier know.
class Meeting {
 public:
  void add(const View& view, Time now);
  void add(Agent agent, Time now) { clock_.agents.set(agent, now); }
  [[nodiscard]] const Clock& clock() const { return clock_; }

 private:
  Clock clock_;
  SharedClock last_joined_;
};

/// What a finished phase of an mbarrier tells the threads that wait for it.
class News {
 public:
  News() = default;
  explicit News(Clock clock) : clock_(std::move(clock)) {}

  void tell(View& view);

 private:
  Clock clock_;
  /// Threads that shared a clock before share one afterward.
  std::vector<std::pair<SharedClock, SharedClock>> told_;
};

/// Words of global memory through which blocks signal: one fences and then changes the word
/// atomically, and another does the same in the other order. Clusters run one after another, so
/// a flag keeps the views of its senders, and a clock only the time at which it read the flag.
class Flags {
 public:
  /// An atomic on `word` at `now`. `fenced` is the thread's view at its last fence, if it has had
  /// one. What its next fence will acquire is added to `seen`.
  void pass(const void* word, const View& fenced, Time now, Times& seen);
  /// Whether `stamp` came before a signal that `view` has acquired.
  [[nodiscard]] bool carry(Stamp stamp, const View& view) const;

 private:
  struct Signal {
    View sender;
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
