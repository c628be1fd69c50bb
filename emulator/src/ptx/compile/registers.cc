// Where each register lives, and which ones hold accumulators.
#include <algorithm>
#include <numeric>
#include <queue>

#include "ptx/compile/passes.h"

namespace fp8check::emulator::ptx {
namespace {

constexpr size_t kForever = ~size_t{0};
/// A register that lives across more labels than this keeps its slot throughout.
constexpr int kMaxLabelsCrossed = 64;

struct Span {
  size_t first = kForever;
  size_t last = 0;

  void cover(size_t at) { *this = {std::min(first, at), std::max(last, at)}; }
};

/// By the place of each label, the span of the branches to it.
std::map<size_t, Span> branches_by_target(const Body& body) {
  std::vector<Span> sources(body.labels);
  for (size_t i = 0; i < body.statements.size(); ++i) {
    const Statement& statement = body.statements[i];
    if (statement.opcode == Statement::kLabel || statement.operands.empty()) continue;
    for_each_leaf(statement.operands.back(), [&](const Operand& leaf) {
      if (leaf.kind == Operand::Kind::label) sources[leaf.id].cover(i);
    });
  }
  std::map<size_t, Span> targets;
  for (size_t i = 0; i < body.statements.size(); ++i) {
    if (body.statements[i].opcode == Statement::kLabel)
      targets[i] = sources[body.statements[i].operands[0].id];
  }
  return targets;
}

/// A register lives from its first mention only if that writes it and no branch can go round that.
std::vector<Span> lives_of_registers(const Body& body) {
  constexpr Span kWhole{0, kForever};
  std::vector<Span> lives(body.registers);
  for (size_t i = 0; i < body.statements.size(); ++i) {
    const Statement& statement = body.statements[i];
    for_each_register(statement, [&](uint32_t id, bool is_first) {
      const bool writes = is_first && !statement.guard && statement.opcode != "wgmma";
      if (lives[id].first >= i && !writes) lives[id] = kWhole;
      lives[id].cover(i);
    });
  }
  const std::map<size_t, Span> targets = branches_by_target(body);
  for (Span& life : lives) {
    int crossed = 0;
    for (auto label = targets.upper_bound(life.first);
         life.last != kForever && label != targets.end() && label->first <= life.last; ++label) {
      life.last = std::max(life.last, label->second.last);
      if (label->second.first < life.first || ++crossed > kMaxLabelsCrossed) life = kWhole;
    }
  }
  return lives;
}

bool is_copy(const Statement& statement) {
  return statement.opcode == "mov" && statement.operands.size() == 2 &&
         statement.operands[0].kind == Operand::Kind::reg &&
         statement.operands[1].kind == Operand::Kind::reg;
}

}  // namespace

RegisterSlots assign_slots(const Body& body) {
  const std::vector<Span> lives = lives_of_registers(body);
  std::vector<uint32_t> by_birth(body.registers);
  std::iota(by_birth.begin(), by_birth.end(), 0);
  std::ranges::stable_sort(by_birth, {}, [&](uint32_t id) { return lives[id].first; });

  RegisterSlots slots{std::vector<uint32_t>(body.registers)};
  using Tenancy = std::pair<size_t, uint32_t>;
  std::priority_queue<Tenancy, std::vector<Tenancy>, std::greater<>> taken;
  std::vector<uint32_t> spare;
  for (const uint32_t id : by_birth) {
    for (; !taken.empty() && taken.top().first < lives[id].first; taken.pop())
      spare.push_back(taken.top().second);
    if (spare.empty()) spare.push_back(slots.count++);
    slots.of_register[id] = spare.back();
    taken.emplace(lives[id].last, spare.back());
    spare.pop_back();
  }
  return slots;
}

std::vector<bool> find_accumulators(const Body& body) {
  std::vector<uint32_t> found;
  std::unordered_multimap<uint32_t, uint32_t> copies;
  for (const Statement& statement : body.statements) {
    if (is_copy(statement)) copies.emplace(statement.operands[1].id, statement.operands[0].id);
    if (statement.opcode != "wgmma") continue;
    for_each_register(statement, [&](uint32_t id, bool is_first) {
      if (is_first) found.push_back(id);
    });
  }
  std::vector<bool> is_accumulator(body.registers);
  while (!found.empty()) {
    const uint32_t id = found.back();
    found.pop_back();
    if (is_accumulator[id]) continue;
    is_accumulator[id] = true;
    for (auto [copy, end] = copies.equal_range(id); copy != end; ++copy)
      found.push_back(copy->second);
  }
  return is_accumulator;
}

}  // namespace fp8check::emulator::ptx
