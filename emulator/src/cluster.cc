// Fibers and their scheduling.
#include "cluster.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <set>

namespace fp8check::emulator {
namespace {

namespace context = boost::context;

constexpr size_t kStackBytes = size_t{128} * 1024;

thread_local Cluster* current_cluster = nullptr;

/// Keeps stacks for the next block: mapping one costs far more than most threads do.
class PooledStack {
 public:
  static context::stack_context allocate() {
    std::vector<context::stack_context>& stacks = pool().stacks;
    if (stacks.empty()) return context::protected_fixedsize_stack(kStackBytes).allocate();
    const context::stack_context stack = stacks.back();
    stacks.pop_back();
    return stack;
  }
  static void deallocate(context::stack_context& stack) { pool().stacks.push_back(stack); }

 private:
  struct Pool {
    std::vector<context::stack_context> stacks;
    ~Pool() {
      for (auto& stack : stacks) context::protected_fixedsize_stack(kStackBytes).deallocate(stack);
    }
  };

  static Pool& pool() {
    thread_local Pool instance;
    return instance;
  }
};

std::string describe(Site site) {
  const std::string_view path = site.file;
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), site.line);
}

void check_launch(const Grid& grid, const Config& config) {
  const int shared_limit =
      (config.architecture == 90 || config.architecture == 100 ? 227 : 99) * 1024;
  const int cluster_limit = config.architecture >= 90 ? 8 : 1;
  if (grid.blocks < 1 || grid.threads < 1 || grid.threads > 1024 ||
      grid.shared_bytes > shared_limit || grid.cluster < 1 || grid.cluster > cluster_limit ||
      grid.blocks % grid.cluster != 0) {
    throw Fault(fmt::format(
        "sm_{} cannot launch {} blocks of {} threads and {} shared bytes in clusters of {}",
        config.architecture, grid.blocks, grid.threads, grid.shared_bytes, grid.cluster));
  }
}

}  // namespace

Cluster::Cluster(const Grid& grid, int first_block, uint64_t seed)
    : blocks_(grid.cluster), random_(seed + first_block) {
  for (int rank = 0; rank < grid.cluster; ++rank) {
    Block& block = blocks_[rank];
    block.rank = rank;
    block.running = grid.threads;
    block.shared.assign(grid.shared_bytes, kPoison);
    block.warps.resize((grid.threads + kWarpSize - 1) / kWarpSize);
    block.threads = std::vector<Thread>(grid.threads);
    for (uint32_t i = 0; i < block.threads.size(); ++i) {
      block.threads[i].block = &block;
      block.threads[i].coordinates = {{i},
                                      {static_cast<uint32_t>(first_block + rank)},
                                      {static_cast<uint32_t>(grid.threads)},
                                      {static_cast<uint32_t>(grid.blocks)},
                                      {static_cast<uint32_t>(grid.cluster)}};
    }
  }
  current_cluster = this;
}

Cluster::~Cluster() {
  blocks_.clear();  // Unwinds the fibers that a fault left waiting.
  current_cluster = nullptr;
}

Cluster& Cluster::current() { return *current_cluster; }

void Cluster::start(Thread& thread, const std::function<void()>& kernel) {
  thread.fiber = context::fiber(std::allocator_arg, PooledStack(), [&](context::fiber&& scheduler) {
    scheduler_ = std::move(scheduler);
    try {
      kernel();
      thread.stores.commit();
      for (const TmaStore& store : thread.stores.take_all_but(0)) {
        fault("exits while this TMA store may still read shared memory", store.site);
      }
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    --thread.block->running;
    return std::move(scheduler_);
  });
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
    if (ready_.empty()) {
      const std::function<void()> work = std::move(deferred_.front());
      deferred_.pop_front();
      work();
      continue;
    }
    running_ = ready_.back();
    ready_.pop_back();
    running_->waiting_for = nullptr;
    running_->fiber = std::move(running_->fiber).resume();
    if (failure_) std::rethrow_exception(failure_);
  }
  if (std::ranges::any_of(blocks_, [](const Block& block) { return block.running > 0; })) {
    throw Fault(describe_deadlock());
  }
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
  std::rotate(list.begin(), list.begin() + static_cast<int>(random_() % list.size()), list.end());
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

void fault(const std::string& what, Site site) {
  throw Fault(fmt::format("{}: {} (block {}, thread {})", describe(site), what,
                          coordinates().block.x, coordinates().thread.x));
}

const Coordinates& coordinates() { return current_cluster->thread().coordinates; }

void run_grid(const Grid& grid, const std::function<void()>& kernel) {
  Machine& machine = Machine::current();
  if (machine.faulted()) return;
  try {
    check_launch(grid, machine.config());
    // A GPU promises no order of blocks, so start anywhere, and go either way.
    const uint64_t seed = machine.schedule_seed();
    const uint64_t clusters = grid.blocks / grid.cluster;
    for (uint64_t i = 0; i < clusters; ++i) {
      const uint64_t index = (seed / 2 % clusters + (seed % 2 == 0 ? i : clusters - i)) % clusters;
      Cluster(grid, static_cast<int>(index) * grid.cluster, seed).run(kernel);
    }
  } catch (const Fault& failure) {
    machine.record_fault(failure.what());
  }
}

}  // namespace fp8check::emulator
