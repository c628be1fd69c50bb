#include "fp8check/emulator/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace fp8check::emulator {
namespace {

thread_local Machine* current_machine = nullptr;

}  // namespace

int Config::blocks_per_multiprocessor(int threads, int64_t shared_bytes) const {
  constexpr int kReservedBytes = 1024;
  const int64_t by_memory = (max_shared_bytes() + kReservedBytes) / (shared_bytes + kReservedBytes);
  const int by_threads = threads_per_multiprocessor() / std::max((threads + 31) / 32 * 32, 32);
  return static_cast<int>(std::min<int64_t>({by_memory, by_threads, is_data_centre() ? 32 : 24}));
}

Machine::Machine(const Config& config) : config_(config), previous_(make_current(this)) {}

Machine::~Machine() {
  if (current_machine == this) current_machine = previous_;
}

Machine* Machine::make_current(Machine* machine) { return std::exchange(current_machine, machine); }

Machine* Machine::current_or_null() { return current_machine; }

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

Machine::Permission Machine::permission(const void* address, size_t bytes) const {
  const auto first = reinterpret_cast<uintptr_t>(address);
  Permission found = Permission::none;
  for (const Mapping& m : mappings_) {
    if (first < m.begin || first > m.end || bytes > m.end - first) continue;
    if (m.writable) return Permission::write;
    found = Permission::read;
  }
  return found;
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
  const auto at = reinterpret_cast<uintptr_t>(address);
  const Mapping& nearest = nearest_mapping(at);
  constexpr uintptr_t kFar = 1 << 26;
  const bool is_far = at + kFar < nearest.begin || at > nearest.end + kFar;
  return fmt::format("out-of-bounds {} at {}, which has {}{}", access, describe_byte(address),
                     nearest.end - nearest.begin, is_far ? " and is only the nearest tensor" : "");
}

bool Machine::admit_to(const void* stream) {
  if (config_.detects_races && stream != stream_) {
    record_fault(
        {Fault::Kind::wrong_stream, "wrong stream: work went to one that the call was not given"});
  }
  return !faulted();
}

void Machine::follow(const void* follower, const void* stream) {
  late_input = {};
  if (!followers_.empty() && is_in_order(stream)) followers_.push_back(follower);
}

bool Machine::is_in_order(const void* stream) const {
  return followers_.empty() || std::ranges::count(followers_, stream) > 0;
}

void Machine::record_fault(Fault fault) {
  if (!fault_) fault_ = std::move(fault);
}

std::optional<Fault> Machine::take_fault() {
  if (const auto error = std::exchange(unread_error, std::nullopt)) {
    record_fault({Fault::Kind::launch, *error});
  }
  return std::exchange(fault_, std::nullopt);
}

ScopedMappings::~ScopedMappings() {
  for (const void* begin : added_) machine_.unmap(begin);
}

void ScopedMappings::add(std::string name, std::span<const std::byte> memory, bool writable) {
  if (memory.empty() || machine_.allows(memory.data(), 1, false)) return;
  machine_.map(std::move(name), memory.data(), memory.size(), writable);
  added_.push_back(memory.data());
}

}  // namespace fp8check::emulator
