#include <algorithm>
#include <cmath>

#include "ptx/compile/passes.h"
#include "ptx/text/declarations.h"

namespace fp8check::emulator::ptx {
namespace {

constexpr size_t kNowhere = ~size_t{0};

bool has(const Statement& statement, std::string_view modifier) {
  return std::ranges::count(statement.modifiers, modifier) > 0;
}

bool is_register(const Operand& operand) { return operand.kind == Operand::Kind::reg; }

/// For each register, the one statement that writes it, unguarded.
std::vector<size_t> sole_definitions(const Body& body) {
  std::vector<size_t> definitions(body.registers, kNowhere);
  std::vector<bool> is_defined(body.registers);
  for (size_t i = 0; i < body.statements.size(); ++i) {
    const Statement& statement = body.statements[i];
    for_each_register(statement, [&](uint32_t id, bool is_first) {
      if (!is_first) return;
      definitions[id] = is_defined[id] || statement.guard ? kNowhere : i;
      is_defined[id] = true;
    });
  }
  return definitions;
}

std::optional<float> constant_in(const Operand& operand, const Body& body,
                                 const std::vector<size_t>& definitions) {
  const Operand* value = &operand;
  for (int moves = 0; moves < 8 && is_register(*value); ++moves) {
    if (definitions[value->id] == kNowhere) return std::nullopt;
    const Statement& definition = body.statements[definitions[value->id]];
    if (definition.opcode != "mov" || definition.operands.size() != 2 ||
        !is_register(definition.operands[0])) {
      return std::nullopt;
    }
    value = &definition.operands[1];
  }
  if (value->kind < Operand::Kind::integer || value->kind > Operand::Kind::f64) return std::nullopt;
  return std::bit_cast<float>(static_cast<uint32_t>(bits_of_number(*value, kF32)));
}

/// Adds a statement beside `model` that puts its result in a new register, and returns that.
Operand compute(std::string_view opcode, std::vector<std::string_view> modifiers,
                std::vector<Operand> sources, const Statement& model, Body& body,
                std::vector<Statement>& rewritten) {
  Operand result{.kind = Operand::Kind::reg, .id = body.registers++};
  sources.insert(sources.begin(), result);
  rewritten.push_back(
      {opcode, std::move(modifiers), std::move(sources), {}, model.text, model.line, model.place});
  return result;
}

void expand_divisions(Body& body) {
  const std::vector<size_t> definitions = sole_definitions(body);
  std::map<size_t, std::optional<float>> divisors;
  for (size_t i = 0; i < body.statements.size(); ++i) {
    Statement& statement = body.statements[i];
    if (statement.opcode == "rcp" && statement.operands.size() == 2 && has(statement, "approx") &&
        has(statement, "f32") && statement.modifiers.size() == 2) {
      statement.opcode = "div";
      statement.modifiers = {"full", "f32"};
      statement.operands.insert(
          statement.operands.begin() + 1,
          {.kind = Operand::Kind::f32, .value = std::bit_cast<uint32_t>(1.0F)});
    }
    if (statement.opcode == "div" && statement.operands.size() == 3 && has(statement, "f32") &&
        (has(statement, "full") || has(statement, "approx"))) {
      divisors[i] = constant_in(statement.operands[2], body, definitions);
    }
  }
  std::vector<Statement> rewritten;
  for (size_t i = 0; i < body.statements.size(); ++i) {
    Statement& statement = body.statements[i];
    if (const auto found = divisors.find(i); found != divisors.end()) {
      Operand& a = statement.operands[1];
      Operand& b = statement.operands[2];
      if (const std::optional<float> constant = found->second;
          constant && std::isnormal(*constant) && std::isnormal(1 / *constant)) {
        b = {.kind = Operand::Kind::f32, .value = std::bit_cast<uint32_t>(1 / *constant)};
      } else {
        a = compute(kScaledDividend, statement.modifiers, {a, b}, statement, body, rewritten);
        b = compute(kDivisorReciprocal, statement.modifiers, {b}, statement, body, rewritten);
      }
      statement.opcode = "mul";
      std::erase_if(statement.modifiers,
                    [](auto word) { return word == "full" || word == "approx"; });
    }
    rewritten.push_back(std::move(statement));
  }
  body.statements = std::move(rewritten);
}

/// The type of a real operation that names no rounding.
std::optional<DataType> fusable_type(const Statement& statement) {
  if (statement.operands.size() != 3 || !is_register(statement.operands[0])) return std::nullopt;
  std::optional<DataType> type;
  for (const std::string_view modifier : statement.modifiers) {
    if (modifier == "ftz" || (modifier == "sat" && statement.opcode != "mul")) continue;
    type = type_named(modifier);
    if (!type || !type->is_real()) return std::nullopt;
  }
  return type;
}

bool can_absorb(const Statement& sum, const Statement& product) {
  return (sum.opcode == "add" || sum.opcode == "sub") &&
         fusable_type(sum) == fusable_type(product) && has(sum, "ftz") == has(product, "ftz");
}

/// What a register holds, as far as fusing goes.
struct Product {
  size_t made_at = kNowhere;
  bool is_negated = false;
};

/// A `mul` fuses if every use is a sum in the same basic block, perhaps through a mov or a neg.
std::vector<Product> fusable_products(const Body& body) {
  const std::vector<size_t> definitions = sole_definitions(body);
  std::vector<Product> products(body.registers);
  std::vector<bool> is_needed_rounded(body.statements.size());
  std::vector<bool> is_read(body.registers);
  size_t block_start = 0;
  for (size_t i = 0; i < body.statements.size(); ++i) {
    const Statement& user = body.statements[i];
    const std::vector<Operand>& operands = user.operands;
    const bool defines = !operands.empty() && is_register(operands[0]) &&
                         definitions[operands[0].id] == i && !is_read[operands[0].id];
    const bool passes_on = defines && (user.opcode == "mov" || user.opcode == "neg") &&
                           operands.size() == 2 && is_register(operands[1]);
    for_each_register(user, [&](uint32_t id, bool is_first) {
      if (is_first) return;
      is_read[id] = true;
      const size_t at = products[id].made_at;
      if (at != kNowhere &&
          (at < block_start || !(passes_on || can_absorb(user, body.statements[at]))))
        is_needed_rounded[at] = true;
    });
    if (defines && user.opcode == "mul" && fusable_type(user)) products[operands[0].id] = {i};
    if (passes_on) {
      const Product from = products[operands[1].id];
      products[operands[0].id] = {from.made_at, from.is_negated != (user.opcode == "neg")};
    }
    if (user.opcode == Statement::kLabel || user.opcode == "bra" || user.opcode == "brx" ||
        user.opcode == "call")
      block_start = i;
  }
  for (Product& product : products) {
    if (product.made_at != kNowhere && is_needed_rounded[product.made_at]) product = {};
  }
  return products;
}

/// Labels that only debug information names would cut basic blocks in two.
void drop_unused_labels(Body& body) {
  std::vector<bool> is_used(body.labels);
  for (const Statement& statement : body.statements) {
    if (statement.opcode == Statement::kLabel || statement.operands.empty()) continue;
    for_each_leaf(statement.operands.back(), [&](const Operand& leaf) {
      if (leaf.kind == Operand::Kind::label) is_used[leaf.id] = true;
    });
  }
  std::erase_if(body.statements, [&](const Statement& statement) {
    return statement.opcode == Statement::kLabel && !is_used[statement.operands[0].id];
  });
}

void fuse_products(Body& body) {
  const std::vector<Product> products = fusable_products(body);
  const auto made_at = [&](const Operand& operand) {
    return is_register(operand) ? products[operand.id].made_at : kNowhere;
  };
  std::unordered_map<size_t, std::array<Operand, 2>> factors;
  std::vector<Statement> rewritten;
  for (size_t i = 0; i < body.statements.size(); ++i) {
    Statement& statement = body.statements[i];
    std::vector<Operand>& operands = statement.operands;
    if (operands.size() == 3 && made_at(operands[0]) == i) {
      // Copies, since the factors may be overwritten before the sum.
      for (const int side : {0, 1}) {
        const Operand& factor = operands[1 + side];
        factors[i][side] = is_register(factor)
                               ? compute("mov", {"b64"}, {factor}, statement, body, rewritten)
                               : factor;
      }
    } else if (operands.size() == 3 &&
               std::min(made_at(operands[1]), made_at(operands[2])) != kNowhere) {
      const int fused = made_at(operands[1]) != kNowhere ? 1 : 2;
      const bool subtracts = statement.opcode == "sub";
      auto [a, b] = factors[made_at(operands[fused])];
      Operand c = operands[3 - fused];
      a.is_negated = products[operands[fused].id].is_negated != (subtracts && fused == 2);
      c.is_negated = subtracts && fused == 1;
      operands = {operands[0], a, b, c};
      statement.opcode = "fma";
    }
    rewritten.push_back(std::move(statement));
  }
  body.statements = std::move(rewritten);
}

}  // namespace

void rewrite_as_ptxas(Body& body, bool fuses) {
  drop_unused_labels(body);
  expand_divisions(body);
  if (fuses) fuse_products(body);
}

}  // namespace fp8check::emulator::ptx
