#include "ptx/data.h"

#include <fmt/core.h>

#include <cstring>

namespace fp8check::emulator::ptx {
namespace {

constexpr size_t kMaxDataBytes = size_t{1} << 29;
constexpr size_t kGapBytes = 256;

}  // namespace

AlignedBytes::AlignedBytes(size_t bytes, size_t alignment) {
  size_t room = bytes + alignment + kGapBytes;
  storage_ = std::make_unique<std::byte[]>(room);
  void* first = storage_.get();
  bytes_ = {static_cast<std::byte*>(std::align(alignment, bytes, first, room)), bytes};
}

std::span<std::byte> ModuleData::allocate(const Variable& variable) {
  if (const auto found = made_.find(&variable); found != made_.end()) return found->second.get();
  if (variable.bytes == 0) throw Unreadable(fmt::format("{} is in another module", variable.name));
  total_bytes_ += variable.bytes + variable.alignment;
  if (total_bytes_ > kMaxDataBytes)
    throw Unreadable(fmt::format("its variables have over {} MiB", kMaxDataBytes >> 20));
  unfilled_.push_back(&variable);
  return made_.try_emplace(&variable, variable.bytes, std::max<size_t>(variable.alignment, 16))
      .first->second.get();
}

std::span<std::byte> ModuleData::bytes_of(const Variable& variable) {
  const std::span<std::byte> wanted = allocate(variable);
  while (!unfilled_.empty()) {
    const Variable& next = *unfilled_.back();
    unfilled_.pop_back();
    const std::span<std::byte> bytes = made_.at(&next).get();
    std::ranges::copy(next.initial, bytes.begin());
    for (const Variable::Pointer& pointer : next.pointers) {
      // A function's address stays null. A call through it is not modelled anyway.
      const auto target = module_.variables.find(pointer.name);
      if (target == module_.variables.end()) continue;
      const Word address = std::bit_cast<Word>(allocate(target->second).data()) + pointer.offset;
      std::memcpy(&bytes[pointer.at], &address, sizeof address);
    }
  }
  return wanted;
}

void ModuleData::map_into(ScopedMappings& mappings) const {
  for (const auto& [variable, bytes] : made_)
    mappings.add(std::string(variable->name), bytes.get(), variable->space == Space::global);
}

}  // namespace fp8check::emulator::ptx
