#include "fp8check/emulator/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace fp8check::emulator {
namespace {

thread_local Machine* current_machine = nullptr;

}  // namespace

Machine::Machine(const Config& config)
    : config_(config), previous_(std::exchange(current_machine, this)) {}

Machine::~Machine() { current_machine = previous_; }

Machine& Machine::current() {
  if (current_machine == nullptr) throw std::logic_error("this thread has no emulator::Machine");
  return *current_machine;
}

reference::InstructionRule Machine::mma_rule() const {
  using reference::Instruction;
  return config_.mma_rule.value_or(
      rule_of(config_.architecture == 89 ? Instruction::mma_ada : Instruction::mma_hopper));
}

void Machine::map(std::string name, const void* begin, size_t bytes, bool writable) {
  const auto first = reinterpret_cast<uintptr_t>(begin);
  mappings_.push_back({std::move(name), first, first + bytes, writable});
}

void Machine::unmap(const void* begin) {
  std::erase_if(mappings_,
                [&](const Mapping& m) { return m.begin == reinterpret_cast<uintptr_t>(begin); });
}

bool Machine::allows(const void* address, size_t bytes, bool write) const {
  const auto first = reinterpret_cast<uintptr_t>(address);
  return std::ranges::any_of(mappings_, [&](const Mapping& m) {
    return m.begin <= first && first <= m.end && bytes <= m.end - first && (m.writable || !write);
  });
}

std::string Machine::objection(const void* address, size_t bytes, bool write) const {
  if (allows(address, bytes, write)) return {};
  const auto first = reinterpret_cast<uintptr_t>(address);
  const auto distance = [&](const Mapping& m) {
    return first < m.begin ? m.begin - first : first - std::min(first, m.end);
  };
  const auto nearest = std::ranges::min_element(mappings_, {}, distance);
  const std::string access = fmt::format("{}-byte {}", bytes, write ? "write" : "read");
  if (nearest == mappings_.end()) return access + " with no memory mapped";
  const auto offset = static_cast<int64_t>(first - nearest->begin);
  if (allows(address, bytes, false)) {
    return fmt::format("{} at byte {} of {}, which is an input", access, offset, nearest->name);
  }
  return fmt::format("out-of-bounds {} at byte {} of {}, which has {}", access, offset,
                     nearest->name, nearest->end - nearest->begin);
}

void Machine::record_fault(std::string message) {
  if (!fault_) fault_ = std::move(message);
}

std::optional<std::string> Machine::take_fault() { return std::exchange(fault_, std::nullopt); }

}  // namespace fp8check::emulator
