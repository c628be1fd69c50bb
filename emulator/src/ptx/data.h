// A module's global and constant variables, each made when it is first named.
#pragma once

#include "ptx/text/syntax.h"

namespace fp8check::emulator::ptx {

/// Zeroed bytes at an aligned address, with a gap after them so that a stray access meets no other.
class AlignedBytes {
 public:
  AlignedBytes(size_t bytes, size_t alignment);
  [[nodiscard]] std::span<std::byte> get() const { return bytes_; }

 private:
  std::unique_ptr<std::byte[]> storage_;
  std::span<std::byte> bytes_;
};

class ModuleData {
 public:
  explicit ModuleData(const ModuleSyntax& module) : module_(module) {}

  /// Throws Unreadable.
  std::span<std::byte> bytes_of(const Variable& variable);
  void map_into(ScopedMappings& mappings) const;

 private:
  std::span<std::byte> allocate(const Variable& variable);

  const ModuleSyntax& module_;
  std::map<const Variable*, AlignedBytes> made_;
  std::vector<const Variable*> unfilled_;
  size_t total_bytes_ = 0;
};

}  // namespace fp8check::emulator::ptx
