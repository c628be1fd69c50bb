// Where kernels run: a GPU, or the emulator.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "device/probe_kernels.h"
#include "fp8check/emulator/machine.h"
#include "model/call.h"

namespace fp8check::harness {

/// Device memory that starts on a page, with an unmapped page at each end.
struct Region {
  std::byte* data = nullptr;
  size_t bytes = 0;
};

struct DeviceFault {
  Failure kind;
  std::string message;
};

class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  [[nodiscard]] DeviceInfo& info() { return info_; }
  [[nodiscard]] virtual kernels::ProbeKernels probe_kernels() const = 0;
  [[nodiscard]] virtual kernels::Stream stream() const { return nullptr; }

  /// At least `bytes`. Throws InputError if there is no room.
  virtual Region allocate(size_t bytes) = 0;
  virtual void release(const Region& region) = 0;
  /// These two wait for the stream.
  virtual void copy_in(void* target, const void* source, size_t bytes) = 0;
  virtual void copy_out(void* target, const void* source, size_t bytes) = 0;

  /// Waits for the stream, and returns the fault if there was one. Throws Unsupported.
  virtual std::optional<DeviceFault> finish() = 0;

  // Only a GPU has streams and graphs.
  /// Records `launch` in a graph, and returns what replays it, or what says why that failed.
  virtual Launch capture(const Launch& launch) { return launch; }
  /// Launches while `bytes` at `input` hold other values, which only earlier work on the stream
  /// puts right. A kernel on another stream does not wait for that.
  virtual LaunchStatus launch_behind(const Launch& launch, void* /*input*/, size_t /*bytes*/) {
    return launch();
  }
  /// The same, but that work is a kernel which lets a dependent launch start long before it writes.
  virtual LaunchStatus launch_early(const Launch& launch, void* /*input*/, size_t /*bytes*/) {
    return launch();
  }

  // Only the emulator can be told a tensor's exact bytes, or in what order to run threads.
  virtual void expose(const std::string& /*name*/, const void* /*data*/, size_t /*bytes*/,
                      bool /*writable*/) {}
  virtual void hide(const void* /*data*/) {}
  virtual void seed_schedule(uint64_t /*seed*/) {}
  virtual emulator::Machine* machine() { return nullptr; }

 private:
  DeviceInfo info_;
};

struct DeviceChoice {
  enum class Kind : uint8_t { automatic, cuda, cpu };
  Kind kind = Kind::automatic;
  emulator::Config emulator = {};
};

/// Reads "sm_90". Throws InputError unless the emulator can stand for that.
int parse_architecture(std::string_view name);
std::unique_ptr<Device> open_emulator(const emulator::Config& config);
/// Guarded memory for a kernel that is plain CPU code. See GuardPageTrap.
std::unique_ptr<Device> open_host();
/// The current one. Throws NoGpu with the reason.
std::unique_ptr<Device> open_gpu();

}  // namespace fp8check::harness
