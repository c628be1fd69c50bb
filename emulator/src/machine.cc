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
  return config_.mma_rule.value_or(rule_of(config_.architecture == 89 ? Instruction::mma_ada
                                           : config_.architecture == 120
                                               ? Instruction::blackwell
                                               : Instruction::mma_hopper));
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

const Machine::Mapping& Machine::nearest_mapping(uintptr_t address) const {
  return *std::ranges::min_element(mappings_, {}, [&](const Mapping& m) {
    return address < m.begin ? m.begin - address : address + 1 - std::min(address + 1, m.end);
  });
}

std::string Machine::describe_byte(const void* address) const {
  const auto at = reinterpret_cast<uintptr_t>(address);
  const Mapping& nearest = nearest_mapping(at);
  return fmt::format("byte {} of {}", static_cast<int64_t>(at - nearest.begin), nearest.name);
}

std::string Machine::objection(const void* address, size_t bytes, bool write) const {
  if (allows(address, bytes, write)) return {};
  const std::string access = fmt::format("{}-byte {}", bytes, write ? "write" : "read");
  if (mappings_.empty()) return access + " with no memory mapped";
  if (allows(address, bytes, false)) {
    return fmt::format("{} at {}, which is an input", access, describe_byte(address));
  }
  const Mapping& nearest = nearest_mapping(reinterpret_cast<uintptr_t>(address));
  return fmt::format("out-of-bounds {} at {}, which has {}", access, describe_byte(address),
                     nearest.end - nearest.begin);
}

bool Machine::admit_to(const void* stream) {
  if (config_.detects_races && stream != stream_) {
    record_fault(
        {Fault::Kind::wrong_stream, "wrong stream: work went to one that the call was not given"});
  }
  return !faulted();
}

void Machine::record_fault(Fault fault) {
  if (!fault_) fault_ = std::move(fault);
}

std::optional<Fault> Machine::take_fault() { return std::exchange(fault_, std::nullopt); }

}  // namespace fp8check::emulator
