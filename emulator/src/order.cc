#include "order.h"

#include <algorithm>

namespace fp8check::emulator {

void Times::join(const Times& other) {
  if (times_.size() < other.size()) times_.resize(other.size());
  std::ranges::transform(other.times_, times_, times_.begin(),
                         [](Time a, Time b) { return std::max(a, b); });
}

void Meeting::add(const View& view, Time now) {
  if (view.clock != last_joined_) {
    clock_.join(*view.clock);
    last_joined_ = view.clock;
  }
  add(view.thread, now);
  add(view.warp, now);
}

void News::tell(View& view) {
  for (const auto& [before, after] : told_) {
    if (view.clock != before && view.clock != after) continue;
    view.clock = after;
    return;
  }
  const auto joined = std::make_shared<Clock>(*view.clock);
  joined->join(clock_);
  told_.emplace_back(view.clock, joined);
  view.clock = joined;
}

void Flags::pass(const void* word, const View& fenced, Time now, Times& seen) {
  if (fenced.clock && numbers_.try_emplace(word, flags_.size()).second) flags_.emplace_back();
  const auto number = numbers_.find(word);
  if (number == numbers_.end()) return;

  Flag& flag = flags_[number->second];
  seen.join(flag.known);
  seen.set(number->second, now);
  if (!fenced.clock) return;
  flag.signals.push_back({fenced, now});
  flag.known.join(fenced.clock->flags);
}

bool Flags::carry(Stamp stamp, const View& view) const {
  for (size_t number = 0; number < view.clock->flags.size(); ++number) {
    const std::vector<Signal>& signals = flags_[number].signals;
    const Time read_at = view.clock->flags[number];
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
