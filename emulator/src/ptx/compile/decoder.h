// One statement, as an instruction's decoder takes it apart. Modifiers come in any order, and
// operands in theirs. Whatever a decoder leaves makes the instruction unsupported, never wrong.
#pragma once

#include "ptx/compile/builder.h"

namespace fp8check::emulator::ptx {

struct Predicate {
  Slot slot;
  bool is_negated;

  [[nodiscard]] bool in(const Word* r) const { return (r[slot] != 0) != is_negated; }
};

/// Global, shared or local. For the first, `at` is the host's address.
struct Location {
  Space space;
  Word at;

  [[nodiscard]] std::byte* pointer() const { return std::bit_cast<std::byte*>(at); }
};

struct StateSpace {
  Space space = Space::generic;
  bool spans_cluster = false;
};

struct Address {
  Slot base;
  StateSpace in;
  Word offset;

  [[nodiscard]] Location locate(const Word* r, const State& state) const {
    Word at = r[base] + offset;
    switch (in.space) {
      case Space::shared:
        return {Space::shared,
                in.spans_cluster ? at & kU32.mask() : (at & kOffsetMask) | state.rank_bits};
      case Space::local: return {Space::local, at & kU32.mask()};
      case Space::global:
      case Space::constant: return {Space::global, at};
      case Space::parameter: at = state.run.widen_parameter(at); break;
      default: break;
    }
    const Word window = at >> kWindowShift << kWindowShift;
    if (window == kSharedWindow) return {Space::shared, at - window};
    return window == kLocalWindow ? Location{Space::local, at - window}
                                  : Location{Space::global, at};
  }
  /// Faults unless it lies in shared memory.
  [[nodiscard]] Shared shared(const Word* r, const State& state, Site site) const;
};

/// Each member throws Unmodelled if the statement has not what it asks for.
class Decoder {
 public:
  Decoder(Builder& of_builder, Frame& frame, const Statement& statement)
      : builder(of_builder),
        frame_(frame),
        statement_(statement),
        modifiers_(statement.modifiers) {}

  [[nodiscard]] std::string_view opcode() const { return statement_.opcode; }
  Site site();
  /// Tells this instruction from any other, at a collective.
  [[nodiscard]] int identity() const { return static_cast<int>(builder.program.steps.size()); }

  [[nodiscard]] bool has(std::string_view modifier) const {
    return std::ranges::count(modifiers_, modifier) > 0;
  }
  bool take(std::string_view modifier);
  /// The index of the one that it has, or -1.
  int take_any(std::initializer_list<std::string_view> modifiers);
  int choose(std::initializer_list<std::string_view> modifiers);
  void require(std::string_view modifier) { choose({modifier}); }
  /// The first that starts so, or nothing.
  std::string_view take_starting(std::string_view prefix);
  void drop_modifiers() { modifiers_.clear(); }
  [[nodiscard]] bool names_a_real() const;
  DataType type();
  /// One that `suits`.
  DataType type(bool (*suits)(DataType));
  StateSpace space();
  /// Takes a scope such as .gpu. All count as the widest.
  void drop_scope() { take_any({"cta", "cluster", "gpu", "sys"}); }

  [[nodiscard]] size_t operands_left() const { return statement_.operands.size() - next_operand_; }
  [[nodiscard]] const Operand& peek(size_t ahead = 0) const;
  const Operand& operand();
  Slot target() { return target_for(operand()); }
  Slot source(DataType type) { return source_for(operand(), type); }
  /// A list, or a lone operand. If `count` is not zero, there must be that many.
  std::vector<Slot> targets(size_t count = 0);
  std::vector<Slot> sources(DataType type, size_t count = 0) {
    return sources_for(operand(), type, count);
  }
  /// `d|p`, or `d` alone.
  std::array<Slot, 2> target_pair();
  Predicate predicate();
  Word immediate();
  Address address(StateSpace space);
  Label label_for(const Operand& operand);

  Slot target_for(const Operand& operand);
  Slot source_for(const Operand& operand, DataType type);
  std::vector<Slot> sources_for(const Operand& operand, DataType type, size_t count);
  Address address_for(const Operand& operand, StateSpace space);

  template <class Action>
  void emit(Action action) {
    builder.program.steps.push_back(step_of(std::move(action), builder.program));
  }

  /// Takes a target and a source of each type, and emits `target = function(sources...)`.
  template <class Function, class... Types>
  void compute(Function function, Types... types) {
    const Slot d = target();
    const std::array<Slot, sizeof...(Types)> from{source(types)...};
    emit([=](Word* r, State&) {
      r[d] = std::apply([&](auto... slots) { return function(r[slots]...); }, from);
    });
  }

  void expect_nothing_left() const;

  Builder& builder;

 private:
  Frame& frame_;
  const Statement& statement_;
  std::vector<std::string_view> modifiers_;
  size_t next_operand_ = 0;
};

inline void require(bool is_modelled) {
  if (!is_modelled) throw Unmodelled{};
}

}  // namespace fp8check::emulator::ptx
