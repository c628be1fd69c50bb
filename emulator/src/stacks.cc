#include "stacks.h"

#include <sys/mman.h>

#include <new>
#include <vector>

// Defined only under AddressSanitizer.
extern "C" [[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, size_t);

namespace fp8check::emulator {
namespace {

using boost::context::stack_context;

constexpr size_t kStackBytes = size_t{128} * 1024;
/// Unmapped, below each stack. A multiple of every page size.
constexpr size_t kGuardBytes = size_t{64} * 1024;
constexpr size_t kMappedBytes = kGuardBytes + kStackBytes;
/// Linux allows a process 65,530 mappings. Only a grid of PTX that waits on itself has more
/// threads alive than this, and the interpreter's own need of stack is small.
constexpr size_t kMaxGuardedStacks = 8192;

struct StackPool {
  std::vector<stack_context> stacks;
  size_t mapped = 0;

  ~StackPool() {
    for (auto& stack : stacks) munmap(static_cast<char*>(stack.sp) - stack.size, kMappedBytes);
  }

  stack_context map_another() {
    stack_context stack;
    // Stacks of one size would all have their tops in the same few sets of the cache.
    stack.size = kMappedBytes - mapped % 16 * 256;
    void* const start = mmap(nullptr, kMappedBytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED ||
        (++mapped <= kMaxGuardedStacks && mprotect(start, kGuardBytes, PROT_NONE) != 0)) {
      throw std::bad_alloc();
    }
    stack.sp = static_cast<char*>(start) + stack.size;
    return stack;
  }
};

StackPool& stack_pool() {
  thread_local StackPool pool;
  return pool;
}

}  // namespace

stack_context PooledStack::allocate() {
  StackPool& pool = stack_pool();
  if (pool.stacks.empty()) return pool.map_another();
  const stack_context stack = pool.stacks.back();
  pool.stacks.pop_back();
  // A fiber's first frames never return, and so leave their red zones behind.
  if (__asan_unpoison_memory_region != nullptr) {
    __asan_unpoison_memory_region(static_cast<char*>(stack.sp) - stack.size + kGuardBytes,
                                  stack.size - kGuardBytes);
  }
  return stack;
}

void PooledStack::deallocate(stack_context& stack) { stack_pool().stacks.push_back(stack); }

}  // namespace fp8check::emulator
