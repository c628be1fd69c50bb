// A module of PTX as it was written. Its views point into the text.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "fp8check/emulator/ptx.h"
#include "ptx/text/types.h"

namespace fp8check::emulator::ptx {

enum class Space : uint8_t { generic, global, constant, shared, local, parameter };

struct Variable {
  /// A word of the initial value that is another variable's address.
  struct Pointer {
    size_t at;
    std::string_view name;
    int64_t offset;
  };

  std::string_view name = {};
  Space space = Space::global;
  size_t bytes = 0;  ///< Zero for the dynamic shared memory, and for another module's variable.
  size_t alignment = 1;
  std::vector<std::byte> initial = {};
  std::vector<Pointer> pointers = {};
};

struct Operand {
  enum class Kind : uint8_t {
    reg,
    integer,
    f32,  ///< `value` holds the bits, as for f64.
    f64,
    variable,
    label,
    name,     ///< A function, a special register, `_`, or something that was never declared.
    address,  ///< In brackets. `parts` has the base, and then a tensor's coordinates.
    list,     ///< In braces or parentheses, or joined by `|`.
  };

  Kind kind = Kind::name;
  bool is_negated = false;
  bool is_predicate = false;
  uint32_t id = 0;  ///< Of a register or a label. For a special register, which of x, y and z.
  Word value = 0;   ///< For a variable or an address, the offset.
  const Variable* variable = nullptr;
  std::string_view name = {};
  std::vector<Operand> parts = {};
};

/// A line of source. Index 0 of a Body's places stands for none.
struct Place {
  int file = 0;
  std::string_view file_name = {};  ///< Where there is no number.
  int line = 0;
  int inlined_at = 0;
};

struct Statement {
  /// The opcode of a label, which is then the one operand.
  static constexpr std::string_view kLabel = ":";
  /// The opcode of what could not be parsed.
  static constexpr std::string_view kUnread = "?";

  std::string_view opcode = {};
  std::vector<std::string_view> modifiers = {};  ///< Without their dots.
  std::vector<Operand> operands = {};
  std::optional<Operand> guard = {};
  std::string_view text = {};
  int line = 0;
  int place = 0;
};

struct Body {
  std::vector<Statement> statements;
  std::vector<Place> places{1};
  std::deque<Variable> variables;
  uint32_t registers = 0;
  uint32_t labels = 0;
};

struct Function {
  std::string_view name = {};
  bool is_kernel = false;
  std::vector<Variable> results = {};
  std::vector<Variable> parameters = {};
  Signature signature = {};    ///< As far as its directives give it.
  std::string_view body = {};  ///< Empty if it is only declared.
  int line = 0;
};

struct ModuleSyntax {
  std::map<std::string_view, Function> functions;
  std::unordered_map<std::string_view, Variable> variables;
  std::map<int, std::string_view> files;
};

// These throw Unreadable.
ModuleSyntax parse_module(std::string_view text);
Body parse_body(const ModuleSyntax& module, const Function& function);

/// Calls `visit` with an operand, or with all that it holds.
template <class AnyOperand, class Visit>
void for_each_leaf(AnyOperand& operand, const Visit& visit) {
  if (operand.parts.empty()) visit(operand);
  for (auto& part : operand.parts) for_each_leaf(part, visit);
}

/// Calls `visit` with each mention of a register, and whether it is in the first operand.
template <class Visit>
void for_each_register(const Statement& statement, const Visit& visit) {
  const auto in = [&](const Operand& operand, bool is_first) {
    for_each_leaf(operand, [&](const Operand& leaf) {
      if (leaf.kind == Operand::Kind::reg) visit(leaf.id, is_first);
    });
  };
  if (statement.guard) in(*statement.guard, false);
  for (const Operand& operand : statement.operands)
    in(operand, &operand == statement.operands.data() && operand.kind != Operand::Kind::address);
}

}  // namespace fp8check::emulator::ptx
