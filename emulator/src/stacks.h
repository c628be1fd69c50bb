#pragma once

#include <boost/context/stack_context.hpp>

namespace fp8check::emulator {

/// Keeps fibers' stacks for the next block: mapping one costs far more than most threads do.
/// Boost's own allocator has thread-local state that a Python extension cannot always load.
struct PooledStack {
  static boost::context::stack_context allocate();
  static void deallocate(boost::context::stack_context& stack);
};

}  // namespace fp8check::emulator
