#include "order.h"

#include <algorithm>

namespace fp8check::emulator {

void Times::join(const Times& other) {
  if (times_.size() < other.size()) times_.resize(other.size());
  std::ranges::transform(other.times_, times_, times_.begin(),
                         [](Time a, Time b) { return std::max(a, b); });
}

void ReleaseSet::add(const ThreadClock& clock, Time now) {
  if (clock.acquired != last_joined_) {
    clock_.join(*clock.acquired);
    last_joined_ = clock.acquired;
  }
  add(clock.thread, now);
  add(clock.warp, now);
}

void PublishedClock::acquire_into(ThreadClock& clock) {
  for (const auto& [before, after] : joins_) {
    if (clock.acquired != before && clock.acquired != after) continue;
    clock.acquired = after;
    return;
  }
  const auto joined = std::make_shared<VectorClock>(*clock.acquired);
  joined->join(clock_);
  joins_.emplace_back(clock.acquired, joined);
  clock.acquired = joined;
}

void Flags::pass(const void* word, const ThreadClock& fenced, Time now, Times& seen) {
  if (fenced.acquired && numbers_.try_emplace(word, flags_.size()).second) flags_.emplace_back();
  const auto number = numbers_.find(word);
  if (number == numbers_.end()) return;

  Flag& flag = flags_[number->second];
  seen.join(flag.known);
  seen.set(number->second, now);
  if (!fenced.acquired) return;
  flag.signals.push_back({fenced, now});
  flag.known.join(fenced.acquired->flags);
}

bool Flags::carry(Stamp stamp, const ThreadClock& clock) const {
  for (size_t number = 0; number < clock.acquired->flags.size(); ++number) {
    const std::vector<Signal>& signals = flags_[number].signals;
    const Time read_at = clock.acquired->flags[number];
    for (auto signal = std::ranges::lower_bound(signals, stamp.time, {}, &Signal::time);
         signal != signals.end() && signal->time < read_at && signal->sender.since <= stamp.time;
         ++signal) {
      const bool is_the_signal = signal->time == stamp.time && signal->sender.thread == stamp.agent;
      if (is_the_signal || signal->sender.knows(stamp)) return true;
    }
  }
  return false;
}

}  // namespace fp8check::emulator
