#include "order.h"

namespace fp8check::emulator {

void VectorClock::join(const VectorClock& other) {
  if (times_.size() < other.times_.size()) times_.resize(other.times_.size());
  std::ranges::transform(other.times_, times_, times_.begin(),
                         [](Time a, Time b) { return std::max(a, b); });
}

const Signal* unite(const Signal* first, const Signal* second) {
  const auto covers = [](const Signal* one, const Signal* other) {
    return other == nullptr || one == other ||
           (one != nullptr && (one->earlier[0] == other || one->earlier[1] == other));
  };
  if (covers(first, second)) return first;
  if (covers(second, first)) return second;
  return first->flags->add({first->flags,
                            {},
                            {first, second},
                            std::max(first->latest, second->latest),
                            first->cluster == second->cluster ? first->cluster : Signal::kSeveral});
}

void Signals::join(const Signals& other) {
  acquired = unite(acquired, other.acquired);
  seen = unite(seen, other.seen);
  fenced = unite(fenced, other.fenced);
}

void ReleaseSet::add(const ThreadClock& clock, Time now) {
  if (clock.acquired != last_joined_) {
    clock_.join(*clock.acquired);
    last_joined_ = clock.acquired;
  }
  if (clock.signals != last_signals_) {
    signals_.join(clock.signals);
    last_signals_ = clock.signals;
  }
  add(clock.thread, now);
  add(clock.warp, clock.converged_at);
}

void ReleaseSet::add(const ReleaseSet& other) {
  clock_.join(other.clock_);
  signals_.join(other.signals_);
}

void PublishedClock::acquire_into(ThreadClock& clock) {
  if (clock.signals != last_signals_ && clock.signals != joined_signals_) {
    joined_signals_ = last_signals_ = clock.signals;
    joined_signals_.join(signals_);
  }
  clock.signals = joined_signals_;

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

const Signal* Flags::release(const ThreadClock& clock) {
  const Signal* const known = clock.signals.acquired;
  const bool is_local = known == nullptr || known->cluster == clock.cluster;
  return add(
      {this, clock, {known, nullptr}, clock.until, is_local ? clock.cluster : Signal::kSeveral});
}

const Signal* Flags::held_by(uint64_t word) const {
  const auto found = words_.find(word);
  return found != words_.end() ? found->second : nullptr;
}

bool Flags::carry(Stamp stamp, const ThreadClock& clock) {
  const Signal* const root = clock.signals.acquired;
  if (root == nullptr) return false;
  if (root->last_answer != nullptr && root->last_answer->sender.knows(stamp)) return true;

  ++searches_;
  to_visit_.assign(1, root);
  while (!to_visit_.empty()) {
    const Signal* const signal = to_visit_.back();
    to_visit_.pop_back();
    if (signal == nullptr || signal->visited_in == searches_ || signal->latest <= stamp.time ||
        (signal->cluster != stamp.cluster && signal->cluster != Signal::kSeveral)) {
      continue;
    }
    signal->visited_in = searches_;
    if (signal->sender.acquired && signal->sender.knows(stamp)) {
      root->last_answer = signal;
      return true;
    }
    to_visit_.insert(to_visit_.end(), signal->earlier.begin(), signal->earlier.end());
  }
  return false;
}

}  // namespace fp8check::emulator
