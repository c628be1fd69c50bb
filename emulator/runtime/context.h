// What the stand-in's functions share: the machine, the heap, and the last error.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "cuda_types.h"
#include "fp8check/emulator/machine.h"

namespace fp8check::emulator::runtime {

/// Held through each call that may reach the machine, which it makes current.
class Context {
 public:
  static constexpr size_t kMemoryBytes = size_t{80} << 30;

  Context();
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// The size of each allocation, by its first byte.
  static std::map<std::byte*, size_t>& heap();
  /// The same for the variables whose addresses the host has taken.
  static std::map<std::byte*, size_t>& lent_variables();

  /// The call fails, and cudaGetLastError will say so.
  Error refuse(Error error, const std::string& why);
  /// The emulator cannot do what was asked.
  void give_up(const std::string& why);
  /// Whether work on `stream` may be done. If it would overtake its inputs, that is a fault.
  bool admits(Stream stream);
  static void map_heap(ScopedMappings& mappings);
  /// What a call that waits for work returns. Under the harness, it is that which reports a fault.
  Error outcome();

  const std::lock_guard<std::recursive_mutex> lock;
  Machine& machine;

 private:
  Machine* previous_;
};

/// The bytes of a __device__ variable, by its stand-in on the host. Empty if there is none.
std::span<std::byte> bytes_of_symbol(Context& context, const void* symbol);

}  // namespace fp8check::emulator::runtime
