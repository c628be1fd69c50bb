// Where kernels run: a GPU, or the emulator.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "device/probe_kernels.h"
#include "fp8check/emulator/machine.h"
#include "library/kernel_library.h"

namespace fp8check::harness {

using kernels::KernelLibrary;

struct DeviceInfo {
  bool is_gpu = false;
  std::string name;
  int architecture = 0;
  int multiprocessors = 0;
  std::string driver;
  /// The model that each instruction was found to follow. Nothing if it fits none or is absent.
  std::optional<reference::Instruction> mma;
  std::optional<reference::Instruction> wgmma;

  [[nodiscard]] bool has_wgmma() const { return architecture == 90; }
};

/// Device memory that starts on a page, with an unmapped page at each end.
struct Region {
  std::byte* data = nullptr;
  size_t bytes = 0;
};

/// Enqueues a kernel on the device's stream. Any status but ok or cuda_error is a refusal.
using Launch = std::function<kernels::Status()>;

class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  [[nodiscard]] DeviceInfo& info() { return info_; }
  [[nodiscard]] const KernelLibrary& kernels() const { return *kernels_; }
  /// Puts another build of the kernels in their place, such as one with a planted fault.
  decltype(&kernels::probe_mma) probe_mma = nullptr;
  decltype(&kernels::probe_wgmma) probe_wgmma = nullptr;
  void use_kernels(const KernelLibrary& kernels) { kernels_ = &kernels; }
  [[nodiscard]] virtual kernels::Stream stream() const { return nullptr; }

  /// At least `bytes`. Throws InputError if there is no room.
  virtual Region allocate(size_t bytes) = 0;
  virtual void release(const Region& region) = 0;
  /// These two wait for the stream.
  virtual void copy_in(void* target, const void* source, size_t bytes) = 0;
  virtual void copy_out(void* target, const void* source, size_t bytes) = 0;

  /// Waits for the stream, and returns the fault if there was one.
  virtual std::optional<std::string> finish() = 0;

  // Only a GPU has streams and graphs.
  /// Records `launch` in a graph, and returns what replays it, or what says why that failed.
  virtual Launch capture(const Launch& launch) { return launch; }
  /// Launches while `bytes` at `input` hold other values, which only earlier work on the stream
  /// puts right. A kernel on another stream does not wait for that.
  virtual kernels::Status launch_behind(const Launch& launch, void* /*input*/, size_t /*bytes*/) {
    return launch();
  }

  // Only the emulator can be told a tensor's exact bytes, or in what order to run threads.
  virtual void expose(const std::string& /*name*/, const void* /*data*/, size_t /*bytes*/,
                      bool /*writable*/) {}
  virtual void hide(const void* /*data*/) {}
  virtual void seed_schedule(uint64_t /*seed*/) {}

 private:
  DeviceInfo info_;
  const KernelLibrary* kernels_ = nullptr;
};

struct DeviceChoice {
  enum class Kind : uint8_t { automatic, cuda, cpu };
  Kind kind = Kind::automatic;
  emulator::Config emulator = {};
};

std::unique_ptr<Device> open_emulator(const emulator::Config& config);
/// The emulator's guarded memory, for a kernel that is plain CPU code.
inline std::unique_ptr<Device> open_host() {
  std::unique_ptr<Device> device = open_emulator({});
  device->info().name = "the CPU";
  return device;
}
/// The current one. Throws NoGpu with the reason.
std::unique_ptr<Device> open_gpu();

}  // namespace fp8check::harness
