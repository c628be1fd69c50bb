#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/text.h"
#include "device/device.h"

namespace fp8check::harness {
namespace {

Failure failure_for(emulator::Fault::Kind kind) {
  using Kind = emulator::Fault::Kind;
  switch (kind) {
    case Kind::race: return Failure::race;
    case Kind::unwritten_read: return Failure::unwritten_read;
    case Kind::deadlock: return Failure::deadlock;
    case Kind::divergence: return Failure::divergence;
    case Kind::barrier_misuse: return Failure::barrier_misuse;
    case Kind::misaligned: return Failure::misaligned;
    case Kind::out_of_bounds: return Failure::out_of_bounds;
    case Kind::wrong_stream: return Failure::wrong_stream;
    case Kind::launch: return Failure::launch;
    case Kind::bad_instruction: return Failure::bad_instruction;
    case Kind::endless_loop: return Failure::hang;
    case Kind::trap:
    case Kind::unsupported: break;
  }
  return Failure::crash;
}

class EmulatedDevice : public Device {
 public:
  explicit EmulatedDevice(const emulator::Config& config) : machine_(config) {
    info().name = "the CPU emulator";
    info().architecture = config.architecture;
    info().multiprocessors = config.multiprocessors;
    machine_.expect_stream(&stream_name_);
  }

  [[nodiscard]] kernels::ProbeKernels probe_kernels() const override {
    return {kernels::emulated::probe_mma, kernels::emulated::probe_wgmma};
  }
  /// Not the default stream, so that a kernel which falls back on that one is caught.
  [[nodiscard]] kernels::Stream stream() const override {
    return reinterpret_cast<kernels::Stream>(&stream_name_);
  }

  /// Pages cost nothing until they are touched, so a huge stride is cheap.
  Region allocate(size_t bytes) override {
    bytes += -bytes % page_;
    void* const mapping = mmap(nullptr, bytes + 2 * page_, PROT_NONE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    std::byte* const data = static_cast<std::byte*>(mapping) + page_;
    if (mapping == MAP_FAILED || mprotect(data, bytes, PROT_READ | PROT_WRITE) != 0) {
      throw InputError(fmt::format("this machine cannot map {} bytes", bytes));
    }
    return {data, bytes};
  }

  void release(const Region& region) override {
    munmap(region.data - page_, region.bytes + 2 * page_);
  }

  void copy_in(void* target, const void* source, size_t bytes) override {
    std::memcpy(target, source, bytes);
  }
  void copy_out(void* target, const void* source, size_t bytes) override {
    std::memcpy(target, source, bytes);
  }

  std::optional<DeviceFault> finish() override {
    const std::optional<emulator::Fault> fault = machine_.take_fault();
    if (!fault) return std::nullopt;
    if (fault->kind == emulator::Fault::Kind::unsupported)
      throw Unsupported("unsupported: " + printable(fault->message));
    return DeviceFault{failure_for(fault->kind), printable(fault->message)};
  }

  LaunchStatus launch_behind(const Launch& launch, void* /*input*/, size_t /*bytes*/) override {
    machine_.set_busy(true);
    LaunchStatus status = launch();
    machine_.set_busy(false);
    return status;
  }

  LaunchStatus launch_early(const Launch& launch, void* input, size_t bytes) override {
    machine_.late_input = {static_cast<const std::byte*>(input), bytes};
    LaunchStatus status = launch();
    machine_.late_input = {};
    return status;
  }

  void expose(const std::string& name, const void* data, size_t bytes, bool writable) override {
    machine_.map(name, data, bytes, writable);
  }
  void hide(const void* data) override { machine_.unmap(data); }
  void seed_schedule(uint64_t seed) override { machine_.seed_schedule(seed); }
  emulator::Machine* machine() override { return &machine_; }

 private:
  emulator::Machine machine_;
  mutable char stream_name_ = 0;
  size_t page_ = sysconf(_SC_PAGESIZE);
};

}  // namespace

int parse_architecture(std::string_view name) {
  for (const int number : {89, 90, 100, 120}) {
    if (name == fmt::format("sm_{}", number)) return number;
  }
  throw InputError(
      fmt::format("the architecture {} is not sm_89, sm_90, sm_100 or sm_120", in_quotes(name)));
}

std::unique_ptr<Device> open_emulator(const emulator::Config& config) {
  return std::make_unique<EmulatedDevice>(config);
}

}  // namespace fp8check::harness
