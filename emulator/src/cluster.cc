// Fibers and their scheduling.
#include "cluster.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "races.h"

// Defined only under AddressSanitizer.
extern "C" [[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, size_t);

namespace fp8check::emulator {
namespace {

namespace context = boost::context;

constexpr size_t kStackBytes = size_t{128} * 1024;
/// Unmapped, below each stack. A multiple of every page size.
constexpr size_t kGuardBytes = size_t{64} * 1024;

/// Boost's own allocator has thread-local state that a Python extension cannot always load.
context::stack_context map_stack() {
  context::stack_context stack;
  stack.size = kGuardBytes + kStackBytes;
  void* const start = mmap(nullptr, stack.size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (start == MAP_FAILED || mprotect(start, kGuardBytes, PROT_NONE) != 0) throw std::bad_alloc();
  stack.sp = static_cast<char*>(start) + stack.size;
  return stack;
}

/// Keeps stacks for the next block: mapping one costs far more than most threads do.
class PooledStack {
 public:
  static context::stack_context allocate() {
    std::vector<context::stack_context>& stacks = pool().stacks;
    if (stacks.empty()) return map_stack();
    const context::stack_context stack = stacks.back();
    stacks.pop_back();
    // A fiber's first frames never return, and so leave their red zones behind.
    if (__asan_unpoison_memory_region != nullptr) {
      __asan_unpoison_memory_region(static_cast<char*>(stack.sp) - kStackBytes, kStackBytes);
    }
    return stack;
  }
  static void deallocate(context::stack_context& stack) { pool().stacks.push_back(stack); }

 private:
  struct Pool {
    std::vector<context::stack_context> stacks;
    ~Pool() {
      for (auto& stack : stacks) munmap(static_cast<char*>(stack.sp) - stack.size, stack.size);
    }
  };

  static Pool& pool() {
    thread_local Pool instance;
    return instance;
  }
};

/// Fisher and Yates. Unlike std::shuffle, it is the same in every standard library.
template <class T>
void shuffle(std::vector<T>& items, std::minstd_rand& random) {
  for (size_t left = items.size(); left > 1; --left) {
    std::swap(items[left - 1], items[random() % left]);
  }
}

/// A generator's first values lie close together for seeds that do.
std::minstd_rand seeded(uint64_t seed) { return std::minstd_rand(seed * 0x9E3779B97F4A7C15 >> 32); }

void check_launch(const Grid& grid, const Config& config) {
  const int shared_limit =
      (config.architecture == 90 || config.architecture == 100 ? 227 : 99) * 1024;
  const int cluster_limit = config.architecture >= 90 ? 8 : 1;
  if (grid.blocks < 1 || grid.threads < 1 || grid.threads > 1024 ||
      grid.shared_bytes > shared_limit || grid.cluster < 1 || grid.cluster > cluster_limit ||
      grid.blocks % grid.cluster != 0) {
    throw FaultError(
        Fault::Kind::launch,
        fmt::format(
            "sm_{} cannot launch {} blocks of {} threads and {} shared bytes in clusters of {}",
            config.architecture, grid.blocks, grid.threads, grid.shared_bytes, grid.cluster));
  }
}

}  // namespace

constinit thread_local Cluster* Cluster::current_ = nullptr;

Cluster::Cluster(Launch& of_launch, const Grid& grid, int first_block, uint64_t seed)
    : launch(of_launch),
      blocks_(grid.cluster),
      random_(seeded(seed + first_block)),
      copies_early_(random_() % 4 == 0) {
  launch.shared_history.clear();
  ThreadClock clock{.since = launch.tick(), .acquired = std::make_shared<const VectorClock>()};
  for (int rank = 0; rank < grid.cluster; ++rank) {
    Block& block = blocks_[rank];
    block.rank = rank;
    block.running = grid.threads;
    block.shared.assign(grid.shared_bytes, kPoison);
    block.cells.resize((grid.shared_bytes + kCellBytes - 1) / kCellBytes);
    block.warps.resize((grid.threads + kWarpSize - 1) / kWarpSize);
    block.threads = std::vector<Thread>(grid.threads);
    for (uint32_t i = 0; i < block.threads.size(); ++i) {
      if (i % kWarpSize == 0) clock.warp = add_agent();
      clock.thread = add_agent();
      block.threads[i].clock = clock;
      block.threads[i].block = &block;
      block.threads[i].coordinates = {{i},
                                      {static_cast<uint32_t>(first_block + rank)},
                                      {static_cast<uint32_t>(grid.threads)},
                                      {static_cast<uint32_t>(grid.blocks)},
                                      {static_cast<uint32_t>(grid.cluster)}};
    }
  }
  current_ = this;
}

Cluster::~Cluster() {
  blocks_.clear();  // Unwinds the fibers that a fault left waiting.
  current_ = nullptr;
}

Issue Thread::issue() const {
  Issue now{clock, proxy_fence_at};
  now.clock.until = Cluster::current().launch.tick();
  return now;
}

void Cluster::finish(Thread& thread) {
  thread.stores.commit();
  for (const TmaStore& store : thread.stores.take_all_but(0)) {
    fault(Fault::Kind::race, "race: exits while this TMA store may still read shared memory",
          store.site);
  }
  thread.multiplies.commit();
  for (const IssuedWgmma& issued : thread.multiplies.take_all_but(0)) {
    fault(Fault::Kind::race, "race: exits without having waited for this wgmma",
          issued.instruction.site);
  }
  if (--thread.block->running == 0) watch_exit(*thread.block);
}

void Cluster::start(Thread& thread, const std::function<void()>& kernel) {
  thread.fiber = context::fiber(std::allocator_arg, PooledStack(), [&](context::fiber&& scheduler) {
    scheduler_ = std::move(scheduler);
    try {
      kernel();
      finish(thread);
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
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

void Cluster::run(const std::function<void()>& kernel) {
  WaitList all;
  for (Block& block : blocks_) {
    for (Thread& thread : block.threads) {
      start(thread, kernel);
      all.push_back(&thread);
    }
  }
  wake(all);

  // The thread woken last runs first. A warp thus gets as far ahead of the others as it may.
  while (!ready_.empty() || !deferred_.empty()) {
    if (ready_.empty() || (copies_early_ && !deferred_.empty())) {
      do_deferred_work();
      continue;
    }
    running_ = ready_.back();
    ready_.pop_back();
    running_->waiting_for = nullptr;
    running_->fiber = std::move(running_->fiber).resume();
    if (failure_) std::rethrow_exception(failure_);
  }
  if (std::ranges::any_of(blocks_, [](const Block& block) { return block.running > 0; })) {
    throw FaultError(Fault::Kind::deadlock, describe_deadlock());
  }
  if (suspicion_) throw FaultError(suspicion_->kind, suspicion_->message);
}

void Cluster::wait(WaitList& list, const char* what, Site site) {
  running_->waiting_for = what;
  running_->waiting_at = site;
  list.push_back(running_);
  context::fiber scheduler = std::move(scheduler_).resume();
  scheduler_ = std::move(scheduler);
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

std::string Cluster::describe_deadlock() const {
  std::set<std::string> seen;
  std::string text = "deadlock";
  for (const Block& block : blocks_) {
    for (const Thread& thread : block.threads) {
      if (thread.waiting_for == nullptr) continue;
      const std::string wait =
          fmt::format("{} at {}", thread.waiting_for, describe(thread.waiting_at));
      if (!seen.insert(wait).second) continue;
      text += fmt::format("; block {} thread {} waits for {}", thread.coordinates.block.x,
                          thread.coordinates.thread.x, wait);
    }
  }
  return text;
}

std::string describe(Site site) {
  const std::string_view path = site.file;
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), site.line);
}

std::string fault_text(const std::string& what, Site site, uint32_t block, uint32_t thread) {
  return fmt::format("{} (block {}, thread {}): {}", describe(site), block, thread, what);
}

void fault(Fault::Kind kind, const std::string& what, Site site, uint32_t block, uint32_t thread) {
  throw FaultError(kind, fault_text(what, site, block, thread));
}

void fault(Fault::Kind kind, const std::string& what, Site site) {
  fault(kind, what, site, coordinates().block.x, coordinates().thread.x);
}

const Coordinates& coordinates() { return Cluster::current().thread().coordinates; }

void run_grid(const Grid& grid, const std::function<void()>& kernel) {
  Machine& machine = Machine::current();
  if (machine.faulted()) return;
  try {
    check_launch(grid, machine.config());
    if (!machine.config().runs_kernels) return;
    // A GPU promises no order of blocks.
    const uint64_t seed = machine.schedule_seed();
    std::minstd_rand random = seeded(~seed);
    std::vector<int> clusters(grid.blocks / grid.cluster);
    std::iota(clusters.begin(), clusters.end(), 0);
    shuffle(clusters, random);
    Launch launch{machine.config().detects_races};
    for (const int index : clusters) Cluster(launch, grid, index * grid.cluster, seed).run(kernel);
  } catch (const FaultError& failure) {
    machine.record_fault({failure.kind, failure.what()});
  }
}

}  // namespace fp8check::emulator
