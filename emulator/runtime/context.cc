#include "context.h"

#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "fp8check/emulator/stand_in.h"

namespace fp8check::emulator::runtime {
namespace {

Machine* (*harness_machine)() = nullptr;
thread_local Error last_error = kSuccess;
/// As on a GPU, it lasts as long as the process.
bool own_machine_has_faulted = false;

/// Never destroyed, as a program's own destructors may still call the runtime.
std::recursive_mutex& context_mutex() {
  static auto& mutex = *new std::recursive_mutex;
  return mutex;
}

/// For launches that a program makes outside a check.
Machine& own_machine() {
  static Machine& machine = []() -> Machine& {
    Machine* const before = Machine::current_or_null();
    new Machine;  // It makes itself current.
    return *Machine::make_current(before);
  }();
  return machine;
}

Machine& machine_in_use() {
  Machine* const given = harness_machine != nullptr ? harness_machine() : nullptr;
  return given != nullptr ? *given : own_machine();
}

struct ErrorText {
  const char* name;
  const char* description;
};

ErrorText text_of(Error error) {
  switch (error) {
    case kSuccess: return {"cudaSuccess", "no error"};
    case kInvalidValue: return {"cudaErrorInvalidValue", "invalid argument"};
    case kOutOfMemory: return {"cudaErrorMemoryAllocation", "out of memory"};
    case kInvalidConfiguration:
      return {"cudaErrorInvalidConfiguration", "invalid configuration argument"};
    case kInvalidSymbol: return {"cudaErrorInvalidSymbol", "invalid device symbol"};
    case kInvalidFunction: return {"cudaErrorInvalidDeviceFunction", "invalid device function"};
    case kInvalidDevice: return {"cudaErrorInvalidDevice", "invalid device ordinal"};
    case kLaunchFailure: return {"cudaErrorLaunchFailure", "the emulator stopped a kernel"};
  }
  return {"cudaErrorUnknown", "unknown error"};
}

}  // namespace

Context::Context()
    : lock(context_mutex()),
      machine(machine_in_use()),
      previous_(Machine::make_current(&machine)) {}

Context::~Context() {
  if (&machine == &own_machine() && machine.faulted()) {
    fmt::print(stderr, "fp8check: {}\n", machine.take_fault()->message);
    own_machine_has_faulted = true;
  }
  Machine::make_current(previous_);
}

std::map<std::byte*, size_t>& Context::heap() {
  static auto& allocations = *new std::map<std::byte*, size_t>;
  return allocations;
}

std::map<std::byte*, size_t>& Context::lent_variables() {
  static auto& variables = *new std::map<std::byte*, size_t>;
  return variables;
}

Error Context::refuse(Error error, const std::string& why) {
  machine.unread_error = why;
  return last_error = error;
}

void Context::give_up(const std::string& why) {
  machine.record_fault({Fault::Kind::unsupported, why});
}

bool Context::admits(Stream stream) {
  if (!machine.is_in_order(stream)) {
    machine.record_fault({Fault::Kind::wrong_stream,
                          "wrong stream: work went to one that does not wait for the call's own"});
  }
  return !machine.faulted();
}

void Context::map_heap(ScopedMappings& mappings) {
  for (const auto& [first, bytes] : lent_variables())
    mappings.add("a variable", {first, bytes}, true);
  for (const auto& [first, bytes] : heap())
    mappings.add("an allocation of its own", {first, bytes}, true);
}

Error Context::outcome() {
  return &machine == &own_machine() && own_machine_has_faulted ? last_error = kLaunchFailure
                                                               : kSuccess;
}

extern "C" {

Error cudaPeekAtLastError() {
  Context().outcome();
  return last_error;
}

Error cudaGetLastError() {
  Context context;
  context.outcome();
  context.machine.unread_error.reset();
  return std::exchange(last_error, kSuccess);
}

const char* cudaGetErrorName(Error error) { return text_of(error).name; }
const char* cudaGetErrorString(Error error) { return text_of(error).description; }
}

}  // namespace fp8check::emulator::runtime

bool fp8check_attach_stand_in(const char* version, fp8check::emulator::Machine* (*current)()) {
  if (std::strcmp(version, FP8CHECK_VERSION) != 0) return false;
  fp8check::emulator::runtime::harness_machine = current;
  return true;
}
