// An emulated GPU. Kernels built for the `emulated` target run on it, and so does PTX: at once, on
// the calling thread. Internal: only the harness and the tests use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fp8check/emulator/coverage.h"
#include "fp8check/reference/instruction.h"

namespace fp8check::emulator {

struct Config {
  int architecture = 90;
  /// As an H100 has, so that launches are planned as they would be on one.
  int multiprocessors = 132;
  /// What mma.sync computes, if not what the architecture's does.
  std::optional<reference::InstructionRule> mma_rule = {};
  /// Without it, a race shows only if it changes a value.
  bool detects_races = true;
  /// Without it, launches are checked and then dropped, so that any size can be tried.
  bool runs_kernels = true;
  /// PTX that runs this many instructions in loops, with no thread ending, is taken to be endless.
  int64_t max_instructions = int64_t{1} << 31;

  [[nodiscard]] constexpr bool is_data_centre() const {
    return architecture == 90 || architecture == 100;
  }
  [[nodiscard]] constexpr int max_shared_bytes() const {
    return (is_data_centre() ? 227 : 99) * 1024;
  }
  [[nodiscard]] constexpr int threads_per_multiprocessor() const {
    return is_data_centre() ? 2048 : 1536;
  }
  /// At most: registers are not counted.
  [[nodiscard]] int blocks_per_multiprocessor(int threads, int64_t shared_bytes) const;
};

/// What stopped a launch.
struct Fault {
  enum class Kind : uint8_t {
    race,            ///< Also a missing fence, and a block that exits while it may be reached.
    unwritten_read,  ///< Of shared memory.
    deadlock,
    divergence,      ///< Threads disagree about a barrier or a collective instruction.
    barrier_misuse,  ///< An mbarrier is not initialised, or gets too many arrivals.
    misaligned,
    out_of_bounds,  ///< Also a write to an input.
    wrong_stream,
    launch,           ///< A grid that the GPU would refuse.
    bad_instruction,  ///< One that the architecture lacks, or with operands that it cannot take.
    endless_loop,
    trap,         ///< Also a failed assertion.
    unsupported,  ///< Not the kernel's fault: the emulator does not model what it does.
  };

  Kind kind;
  std::string message;
};

/// While it lives, it is the current device of the thread that made it.
class Machine {
 public:
  explicit Machine(const Config& config = {});
  ~Machine();
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  static Machine& current();
  /// Returns the one that was current before. Either may be null.
  static Machine* make_current(Machine* machine);
  static Machine* current_or_null();

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] reference::InstructionRule mma_rule() const;

  /// Lets kernels reach these bytes of host memory. Any access outside all mappings is a fault.
  void map(std::string name, const void* begin, size_t bytes, bool writable);
  void unmap(const void* begin);

  /// Empty if the access is allowed; otherwise, what is wrong with it.
  [[nodiscard]] std::string objection(const void* address, size_t bytes, bool write) const;
  [[nodiscard]] bool allows(const void* address, size_t bytes, bool write) const {
    return permission(address, bytes) >= (write ? Permission::write : Permission::read);
  }
  enum class Permission : uint8_t { none, read, write };
  [[nodiscard]] Permission permission(const void* address, size_t bytes) const;
  /// Such as "byte 12 of out".
  [[nodiscard]] std::string describe_byte(const void* address) const;

  /// Work is done at once, so a stream is only a name. Work for any other than this one is a fault.
  void expect_stream(const void* stream) { stream_ = stream; }
  /// Whether the work is to be done.
  bool admit_to(const void* stream);
  /// Other people's work may go to any stream, unless the expected one is busy with its inputs.
  void set_busy(bool is_busy) {
    followers_.assign(is_busy ? 1 : 0, stream_);
    late_input = {};
  }
  /// `follower` has waited for the work on `stream`. Either may be an event.
  void follow(const void* follower, const void* stream);
  /// Whether work on `stream` comes after all that the expected one was given before.
  [[nodiscard]] bool is_in_order(const void* stream) const;

  /// Decides the order in which blocks and warps run.
  void seed_schedule(uint64_t seed) { schedule_seed_ = seed; }
  [[nodiscard]] uint64_t schedule_seed() const { return schedule_seed_; }

  /// As on a GPU, a fault stops its launch and all later ones, until it has been taken.
  void record_fault(Fault fault);
  [[nodiscard]] bool faulted() const { return fault_.has_value(); }
  std::optional<Fault> take_fault();

  /// What the stream's previous kernel is still writing. Only a dependent launch starts before
  /// then.
  std::span<const std::byte> late_input;
  /// Why the runtime refused a call, until its caller asks. If none does, that is a fault.
  std::optional<std::string> unread_error;
  /// If there is one, launches of PTX add to it.
  std::optional<Coverage> coverage;
  int64_t launches_of_ptx = 0;

 private:
  struct Mapping {
    std::string name;
    uintptr_t begin;
    uintptr_t end;
    bool writable;
  };

  /// There must be one.
  [[nodiscard]] const Mapping& nearest_mapping(uintptr_t address) const;

  Config config_;
  Machine* previous_;
  std::vector<Mapping> mappings_;
  std::optional<Fault> fault_;
  uint64_t schedule_seed_ = 0;
  const void* stream_ = nullptr;
  std::vector<const void*> followers_;
};

/// Mappings that last as long as it does.
class ScopedMappings {
 public:
  explicit ScopedMappings(Machine& machine) : machine_(machine) {}
  ~ScopedMappings();
  ScopedMappings(const ScopedMappings&) = delete;
  ScopedMappings& operator=(const ScopedMappings&) = delete;

  /// Memory that is mapped already keeps its name and its bounds.
  void add(std::string name, std::span<const std::byte> memory, bool writable);

 private:
  Machine& machine_;
  std::vector<const void*> added_;
};

}  // namespace fp8check::emulator
