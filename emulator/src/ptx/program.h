// A kernel, decoded: a flat array of steps over a file of registers, which each thread runs alone.
#pragma once

#include <memory>
#include <new>

#include "cluster.h"
#include "ptx/text/syntax.h"

namespace fp8check::emulator::ptx {

/// A place in a thread's file of registers. Constants and special registers have theirs too.
using Slot = uint32_t;

// A generic address tells its space by its top byte. Any other is global, and is the host's own.
inline constexpr int kWindowShift = 56;
inline constexpr Word kSharedWindow = Word{1} << kWindowShift;
inline constexpr Word kLocalWindow = Word{2} << kWindowShift;

struct State;

struct alignas(32) Step {
  /// Returns the step to run next, or null when the thread ends.
  const Step* (*run)(const Step* step, Word* registers, State& state);
  /// What the decoder's closure captured.
  alignas(Word) std::array<std::byte, 24> captures;
};

/// What the threads of a launch share.
struct Run {
  const LaunchShape& shape;
  int64_t max_instructions;
  Word parameters;     ///< Their address.
  int64_t looped = 0;  ///< Instructions run in loops since a thread last ended.
  Word clock = 0;
  /// The lanes that have come to an activemask, by warp and step.
  std::map<std::pair<const Warp*, const void*>, std::shared_ptr<uint32_t>> gatherings = {};
  /// Tensor maps that the launch wrote and no proxy fence has acquired since, by their address.
  std::map<Word, Site> unacquired_maps = {};
  std::vector<std::vector<Word>> spare_files = {};
  /// Where cooperative groups keep the barrier of a grid.
  alignas(16) std::array<uint32_t, 4> workspace = {};

  /// A 32-bit address of a parameter counts from the first one, and so is small.
  [[nodiscard]] Word widen_parameter(Word address) const {
    return address < 1 << 16 ? parameters + address : address;
  }
};

/// What a thread last read in vain.
struct Poll {
  Word address = ~Word{0};
  uint64_t changes = 0;
  int repeats = 0;
};

/// A thread's wgmma instructions, numbered from 1.
struct Multiplies {
  uint32_t completed = 0;
  std::vector<Site> in_flight = {};
  std::vector<uint32_t> group_ends = {};

  [[nodiscard]] uint32_t issued() const { return completed + in_flight.size(); }
};

struct State {
  struct Call {
    const Function* callee;
    const Step* next;
  };

  Run& run;
  const Step* first;
  Shared rank_bits;  ///< Of an address in its own block.
  std::vector<std::byte> local;
  std::vector<Call> calls = {};
  bool carry = false;
  Poll flag_poll = {};
  int failed_waits = 0;  ///< In a row, at mbarriers.
  Multiplies multiplies = {};
};

using SourceLine = std::pair<std::string_view, int>;

struct Program {
  struct Special {
    Slot slot;
    std::function<Word(const State&)> value;
  };
  struct Origin {
    int ptx_line;
    uint32_t source;  ///< In `sources`.
    bool is_guard;    ///< It goes on to the next step only if its predicate holds.
  };

  std::string_view name;
  Signature signature;
  std::vector<Step> steps;
  std::vector<Word> first_file;
  std::vector<Special> specials;
  size_t local_bytes = 0;
  std::vector<std::span<std::byte>> parameters;
  std::span<std::byte> all_parameters;

  std::vector<Origin> origins;  ///< Of each step.
  /// Each a line and those that it was inlined into.
  std::vector<std::vector<SourceLine>> sources;
  /// All that the steps point to.
  std::vector<std::shared_ptr<const void>> owned;

  template <class T>
  T* keep(T value) {
    const auto kept = std::make_shared<T>(std::move(value));
    owned.push_back(kept);
    return kept.get();
  }
};

/// `action(registers, state)` goes on to the next step. `action(step, registers, state)` chooses.
template <class Action>
Step step_of(Action action, Program& program) {
  constexpr bool kIsInline =
      sizeof(Action) <= sizeof(Step::captures) && std::is_trivially_copyable_v<Action>;
  Step step{[](const Step* self, Word* registers, State& state) -> const Step* {
              const Action* own =
                  std::launder(reinterpret_cast<const Action*>(self->captures.data()));
              if constexpr (!kIsInline)
                own = *std::launder(reinterpret_cast<const Action* const*>(self->captures.data()));
              if constexpr (std::is_invocable_v<Action, Word*, State&>) {
                (*own)(registers, state);
                return self + 1;
              } else {
                return (*own)(self, registers, state);
              }
            },
            {}};
  if constexpr (kIsInline) {
    new (step.captures.data()) Action(action);
  } else {
    new (step.captures.data()) const Action*(program.keep(std::move(action)));
  }
  return step;
}

}  // namespace fp8check::emulator::ptx
