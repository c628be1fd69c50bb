// An emulated GPU. Kernels built for the `emulated` target run on it, at once, on the calling
// thread. Internal: only the harness and the tests use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] reference::InstructionRule mma_rule() const;

  /// Lets kernels reach these bytes of host memory. Any access outside all mappings is a fault.
  void map(std::string name, const void* begin, size_t bytes, bool writable);
  void unmap(const void* begin);

  /// Empty if the access is allowed; otherwise, what is wrong with it.
  [[nodiscard]] std::string objection(const void* address, size_t bytes, bool write) const;
  [[nodiscard]] bool allows(const void* address, size_t bytes, bool write) const;
  /// Such as "byte 12 of out".
  [[nodiscard]] std::string describe_byte(const void* address) const;

  /// Work is done at once, so a stream is only a name. Work for any other than this one is a fault.
  void expect_stream(const void* stream) { stream_ = stream; }
  /// Whether the work is to be done.
  bool admit_to(const void* stream);

  /// Decides the order in which blocks and warps run.
  void seed_schedule(uint64_t seed) { schedule_seed_ = seed; }
  [[nodiscard]] uint64_t schedule_seed() const { return schedule_seed_; }

  /// As on a GPU, a fault stops its launch and all later ones, until it has been taken.
  void record_fault(Fault fault);
  [[nodiscard]] bool faulted() const { return fault_.has_value(); }
  std::optional<Fault> take_fault();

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
};

}  // namespace fp8check::emulator
