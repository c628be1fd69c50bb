// Builds the Program of a kernel and of the functions that it calls, and lays out their memory.
#pragma once

#include "ptx/data.h"
#include "ptx/program.h"

namespace fp8check::emulator::ptx {

/// What a decoder throws at an instruction that is not modelled.
struct Unmodelled {
  std::string what = {};  ///< Empty for the instruction as a whole.
};

/// Throws Unreadable.
std::unique_ptr<Program> build_program(const ModuleSyntax& module, const Function& kernel,
                                       ModuleData& data, bool fuses);

/// The index of a step, known once the whole Program has been built.
using Label = const uint32_t*;

/// The function that is being decoded.
struct Frame {
  Body body;
  std::vector<Slot> slots;
  std::vector<uint32_t>* labels;
  uint32_t first_source;
  std::map<int, const char*> descriptions = {};
};

class Builder {
 public:
  /// What instructions write for `_`, and none reads.
  static constexpr Slot kSink = 0;

  Builder(const ModuleSyntax& of_module, const Function& kernel, ModuleData& data, Program& into);
  void build(bool fuses);

  Slot constant(Word value);

  Slot special(std::string_view name, int component);
  Slot address_of(const Variable& variable);
  /// Local variables, and the parameters of calls, lie at fixed places: there is no recursion.
  size_t local_offset(const Variable& variable);
  /// Empty unless it is a parameter of the kernel.
  [[nodiscard]] std::span<std::byte> kernel_parameter(const Variable& variable) const;
  Label entry_of(const Function& function);

  const ModuleSyntax& module;
  Program& program;

 private:
  void lay_out_parameters();
  void decode_function(const Function& function, bool fuses);
  void decode_statement(const Statement& statement, Frame& frame,
                        const std::vector<bool>& is_accumulator);
  Slot add_slots(size_t count);
  Slot add_special(std::function<Word(const State&)> value);

  const Function& kernel_;
  ModuleData& data_;
  std::unordered_map<Word, Slot> constants_;
  std::map<std::pair<std::string_view, int>, Slot> specials_;
  std::map<const Variable*, Slot> shared_addresses_;
  std::map<const Variable*, size_t> local_offsets_;
  std::map<const Function*, uint32_t*> entries_;
  std::vector<const Function*> undecoded_;
  size_t dynamic_alignment_ = 1;
};

/// How to read a special register such as "%tid". Empty if there is none of that name.
std::function<Word(const State&)> special_register(std::string_view name, int component,
                                                   const Signature& signature);

}  // namespace fp8check::emulator::ptx
