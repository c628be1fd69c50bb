// Fibers and their scheduling.
#include "cluster.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "barriers.h"
#include "races.h"
#include "stacks.h"
#include "tma.h"

namespace fp8check::emulator {

namespace context = boost::context;

constinit thread_local Cluster* Cluster::current_ = nullptr;

Cluster::Cluster(Launch& of_launch, int first_block, uint64_t seed,
                 const std::function<void()>& kernel)
    : launch(of_launch),
      first_block_(first_block),
      blocks_(launch.grid.cluster),
      random_(seeded(seed + first_block)),
      copies_early_(random_() % 4 == 0),
      agents_(warp_agent(launch.grid.cluster, 0, launch.grid)) {
  const Grid& grid = launch.grid;
  ThreadClock clock{.cluster = first_block_, .acquired = std::make_shared<const VectorClock>()};
  WaitList all;
  for (int rank = 0; rank < grid.cluster; ++rank) {
    Block& block = blocks_[rank];
    block.rank = rank;
    block.running = grid.threads;
    block.shared.assign(grid.shared_bytes, kPoison);
    block.cells.resize((grid.shared_bytes + kCellBytes - 1) / kCellBytes);
    block.warps.resize(warps_in(grid));
    if (grid.threads % kWarpSize != 0)
      block.warps.back().absent = kAllLanes << grid.threads % kWarpSize;
    block.threads = std::vector<Thread>(grid.threads);
    for (uint32_t i = 0; i < block.threads.size(); ++i) {
      Thread& thread = block.threads[i];
      thread.block = &block;
      thread.coordinates = {{i},
                            {static_cast<uint32_t>(first_block + rank)},
                            {static_cast<uint32_t>(grid.threads)},
                            {static_cast<uint32_t>(grid.blocks)},
                            {static_cast<uint32_t>(grid.cluster)}};
      clock.warp = warp_agent(rank, thread.warp(), grid);
      clock.thread = clock.warp + 1 + thread.lane();
      thread.clock = clock;
      start(thread, kernel);
      all.push_back(&thread);
    }
  }
  wake(all);
}

Cluster::~Cluster() {
  blocks_.clear();  // Unwinds the fibers that a fault left waiting.
  current_ = nullptr;
}

Issue Thread::issue() const {
  Issue now{clock, proxy_fences.empty() ? 0 : proxy_fences.back()};
  now.clock.until = Cluster::current().launch.tick();
  return now;
}

/// A collective that waited only for this lane can now be performed, by one of those at it.
void Cluster::leave_warp(Thread& thread) {
  Warp& warp = thread.block->warps[thread.warp()];
  const uint32_t lane = 1U << thread.lane();
  warp.absent |= lane;
  const auto freed = std::ranges::find_if(warp.waiting, [&](const Thread* other) {
    return (other->members & lane) != 0 && (other->members & ~warp.absent & ~warp.arrived) == 0;
  });
  if (freed == warp.waiting.end()) return;
  ready_.push_back(*freed);
  warp.waiting.erase(freed);
}

void Cluster::finish(Thread& thread) {
  Block& block = *thread.block;
  if (is_strict()) {
    for (const BulkStore& store : thread.stores.take_all()) {
      fault(Fault::Kind::race, "race: exits while this TMA store may still read shared memory",
            store.site);
    }
    for (const IssuedWgmma& issued : thread.multiplies.take_all()) {
      fault(Fault::Kind::race, "race: exits without having waited for this wgmma",
            issued.instruction.site);
    }
  } else if (block.running == 1) {
    for (Thread& each : block.threads) finish_bulk_stores(each, each.stores.take_all());
  }
  ++launch.changes;
  if (!is_strict() || blocks_.size() > 1) block.exited.add(thread.clock, launch.tick());
  if (--block.running == 0) watch_exit(block);
  if (is_strict()) return;
  leave_warp(thread);
  leave_barriers(thread);
}

void Cluster::start(Thread& thread, const std::function<void()>& kernel) {
  thread.fiber = context::fiber(std::allocator_arg, PooledStack(), [&](context::fiber&& previous) {
    *suspended_ = std::move(previous);
    try {
      kernel();
      finish(thread);
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    suspended_ = &thread.fiber;  // Or its empty handle would replace a waiting thread's.
    return std::move(scheduler_);
  });
}

/// Copies may land in any order.
void Cluster::do_deferred_work() {
  std::swap(deferred_[random_() % deferred_.size()], deferred_.back());
  const std::function<void()> work = std::move(deferred_.back());
  deferred_.pop_back();
  work();
}

bool Cluster::is_thread_next() const {
  return !ready_.empty() && (!copies_early_ || deferred_.empty());
}

/// The thread woken last runs first. A warp thus gets as far ahead of the others as it may.
void Cluster::run_next_thread(context::fiber& own) {
  running_ = ready_.back();
  ready_.pop_back();
  running_->waiting_for = nullptr;
  if (&running_->fiber != &own) switch_fiber(own, running_->fiber);
}

void Cluster::switch_fiber(context::fiber& own, context::fiber& next) {
  suspended_ = &own;
  context::fiber previous = std::move(next).resume();
  *suspended_ = std::move(previous);
}

size_t Cluster::advance() {
  current_ = this;
  size_t pollers = 0;
  for (WaitList* list : std::exchange(polled_, {})) {
    pollers += list->size();
    wake(*list);
  }

  while (!ready_.empty() || !deferred_.empty()) {
    if (is_thread_next()) {
      run_next_thread(scheduler_);
    } else {
      do_deferred_work();
    }
    if (failure_) std::rethrow_exception(failure_);
  }
  if (has_ended()) {
    if (suspicion_) throw FaultError(suspicion_->kind, suspicion_->message);
  } else if (std::ranges::all_of(polled_, &WaitList::empty)) {
    throw FaultError(Fault::Kind::deadlock, "deadlock" + describe_waits());
  }
  return pollers;
}

bool Cluster::has_ended() const {
  return std::ranges::all_of(blocks_, [](const Block& block) { return block.running == 0; });
}

/// Going straight to the next thread saves a switch.
void Cluster::suspend() {
  if (is_thread_next()) {
    run_next_thread(running_->fiber);
  } else {
    switch_fiber(running_->fiber, scheduler_);
  }
}

void Cluster::wait(WaitList& list, const char* what, Site site) {
  running_->waiting_for = what;
  running_->waiting_at = site;
  list.push_back(running_);
  suspend();
}

void Cluster::poll(WaitList& list, const char* what, Site site) {
  if (std::ranges::find(polled_, &list) == polled_.end()) polled_.push_back(&list);
  wait(list, what, site);
}

void Cluster::yield() {
  ready_.insert(ready_.begin(), running_);
  suspend();
}

void Cluster::wake(WaitList& list) {
  if (list.empty()) return;
  // A single warp is woken after each of its collectives, which is too often to shuffle.
  if (list.size() > kWarpSize) {
    shuffle(list, random_);
  } else {
    std::rotate(list.begin(), list.begin() + static_cast<int>(random_() % list.size()), list.end());
  }
  ready_.insert(ready_.end(), list.begin(), list.end());
  list.clear();
}

bool Cluster::meet(uint32_t members, int instruction, void* operands, Site site, Lanes& lanes) {
  Thread& self = *running_;
  Warp& warp = self.block->warps[self.warp()];
  const uint32_t lane = 1U << self.lane();
  if ((members & lane) == 0)
    fault(Fault::Kind::bad_instruction, "its mask leaves out the lane that runs it", site);
  self.operands = operands;
  self.members = members;
  self.instruction = instruction;
  warp.arrived |= lane;

  const auto has_come = [&](const Thread* thread) {
    return (thread->members & ~warp.absent & ~warp.arrived) == 0;
  };
  const auto is_member = [&](const Thread* other) { return (members >> other->lane() & 1) != 0; };
  const auto is_elsewhere = [&](const Thread* other) {
    return is_member(other) &&
           (other->instruction != instruction || ((other->members ^ members) & ~warp.absent) != 0);
  };
  for (;;) {
    if (has_come(&self)) {
      const auto other = std::ranges::find_if(warp.waiting, is_elsewhere);
      if (other == warp.waiting.end()) break;
      if (has_come(*other)) {
        fault(Fault::Kind::divergence,
              "the warp has diverged: another lane waits at " + describe((*other)->waiting_at),
              site);
      }
    }
    wait(warp.waiting, "the rest of its warp", site);
    if ((warp.arrived & lane) == 0) return false;
  }

  lanes = {};
  lanes[self.lane()] = &self;
  std::erase_if(warp.waiting, [&](Thread* other) {
    if (is_member(other)) lanes[other->lane()] = other;
    return is_member(other);
  });
  warp.arrived &= ~members;
  return true;
}

void Cluster::wake_others(const Lanes& lanes) {
  const bool is_whole =
      (running_->members | running_->block->warps[running_->warp()].absent) == kAllLanes;
  const Time now = is_whole ? launch.tick() : 0;
  const size_t first = random_();
  for (size_t i = 0; i < lanes.size(); ++i) {
    Thread* const lane = lanes[(first + i) % kWarpSize];
    if (lane == nullptr) continue;
    if (is_whole) lane->clock.converged_at = now;
    if (lane != running_) ready_.push_back(lane);
  }
}

std::string Cluster::describe_waits() const {
  std::set<std::string> seen;
  std::string text;
  for (const Block& block : blocks_) {
    for (const Thread& thread : block.threads) {
      if (thread.waiting_for == nullptr) continue;
      const std::string wait =
          fmt::format("{} at {}", thread.waiting_for, describe(thread.waiting_at));
      if (!seen.insert(wait).second) continue;
      text += fmt::format("; block {} thread {} waits for {}",
                          describe_block(thread.coordinates.block.x), thread.coordinates.thread.x,
                          wait);
    }
  }
  return text;
}

const Coordinates& coordinates() { return Cluster::current().thread().coordinates; }

}  // namespace fp8check::emulator
