#include "device/host_device.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <map>
#include <mutex>
#include <utility>

#include "base/errors.h"
#include "device/device.h"

namespace fp8check::harness {
namespace {

/// Unmapped at each end of a region: the rows of a tile that a tensor lacks can lie far past it.
constexpr size_t kUnmappedBytes = size_t{16} << 20;

/// Unlike a mutex, it may be taken in a signal handler.
class SpinLock {
 public:
  void lock() {
    while (taken_.test_and_set(std::memory_order_acquire)) {
    }
  }
  void unlock() { taken_.clear(std::memory_order_release); }

 private:
  std::atomic_flag taken_;
};

struct HostMapping {
  Region region;
  std::string name = "a tensor that it allocated";
  const std::byte* first = region.data;
  const std::byte* end = region.data + region.bytes;
  const std::byte* touched = nullptr;  ///< The first stray access.

  [[nodiscard]] bool protect_ends(int protection) const {
    return mprotect(region.data - kUnmappedBytes, kUnmappedBytes, protection) == 0 &&
           mprotect(region.data + region.bytes, kUnmappedBytes, protection) == 0;
  }
};

struct HostMappings {
  SpinLock lock;
  std::map<const std::byte*, HostMapping> by_end;  ///< Of the unmapped bytes that follow.
  struct sigaction previous {};
  int traps = 0;

  HostMapping* around(const void* address) {
    const auto* const at = static_cast<const std::byte*>(address);
    const auto found = by_end.upper_bound(at);
    if (found == by_end.end() || at < found->second.region.data - kUnmappedBytes) return nullptr;
    return &found->second;
  }
};

/// Never destroyed, since a kernel may keep its tensors until the process ends.
HostMappings& host_mappings() {
  static auto& mappings = *new HostMappings;
  return mappings;
}

void map_the_guard_page(int signal, siginfo_t* fault, void* /*context*/) {
  HostMappings& mappings = host_mappings();
  const std::lock_guard locked(mappings.lock);
  const bool is_an_access = fault->si_code > 0;
  HostMapping* const mapping = is_an_access ? mappings.around(fault->si_addr) : nullptr;
  if (mapping != nullptr && mapping->protect_ends(PROT_READ | PROT_WRITE)) {
    if (mapping->touched == nullptr) mapping->touched = static_cast<std::byte*>(fault->si_addr);
    return;
  }
  // On return, an access is made again.
  sigaction(signal, &mappings.previous, nullptr);
  if (!is_an_access) raise(signal);
}

class HostDevice : public Device {
 public:
  HostDevice() {
    const emulator::Config usual;
    info().name = "the CPU";
    info().architecture = usual.architecture;
    info().multiprocessors = usual.multiprocessors;
  }

  [[nodiscard]] kernels::ProbeKernels probe_kernels() const override {
    throw std::logic_error("the CPU has no instructions to probe");
  }

  Region allocate(size_t bytes) override {
    bytes += -bytes % sysconf(_SC_PAGESIZE);
    void* const whole = mmap(nullptr, bytes + 2 * kUnmappedBytes, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const Region region{static_cast<std::byte*>(whole) + kUnmappedBytes, bytes};
    if (whole == MAP_FAILED || mprotect(region.data, bytes, PROT_READ | PROT_WRITE) != 0) {
      throw InputError(fmt::format("this machine cannot map {} bytes", bytes));
    }
    const std::lock_guard locked(mappings_.lock);
    mappings_.by_end.emplace(region.data + bytes + kUnmappedBytes, HostMapping{region});
    return region;
  }

  void release(const Region& region) override {
    const std::lock_guard locked(mappings_.lock);
    mappings_.by_end.erase(region.data + region.bytes + kUnmappedBytes);
    munmap(region.data - kUnmappedBytes, region.bytes + 2 * kUnmappedBytes);
  }

  void copy_in(void* target, const void* source, size_t bytes) override {
    std::memcpy(target, source, bytes);
  }
  void copy_out(void* target, const void* source, size_t bytes) override {
    std::memcpy(target, source, bytes);
  }

  void expose(const std::string& name, const void* data, size_t bytes, bool /*writable*/) override {
    const std::lock_guard locked(mappings_.lock);
    const auto* const first = static_cast<const std::byte*>(data);
    if (HostMapping* const mapping = mappings_.around(data)) {
      *mapping = {mapping->region, name, first, first + bytes};
    }
  }

  std::optional<DeviceFault> finish() override {
    const std::lock_guard locked(mappings_.lock);
    std::string places;
    for (auto& [key, mapping] : mappings_.by_end) {
      const std::byte* const at = std::exchange(mapping.touched, nullptr);
      if (at == nullptr) continue;
      if (!mapping.protect_ends(PROT_NONE)) throw InputError("cannot put a guard page back");
      places += places.empty() ? "" : ", and ";
      places += at < mapping.first
                    ? fmt::format("{} bytes before {}", mapping.first - at, mapping.name)
                    : fmt::format("{} bytes past the end of {}", at - mapping.end, mapping.name);
    }
    if (places.empty()) return std::nullopt;
    return DeviceFault{Failure::out_of_bounds, "it read or wrote the guard page " + places};
  }

 private:
  HostMappings& mappings_ = host_mappings();
};

}  // namespace

GuardPageTrap::GuardPageTrap() {
  HostMappings& mappings = host_mappings();
  const std::lock_guard locked(mappings.lock);
  is_set_ = !mappings.by_end.empty();
  if (!is_set_ || mappings.traps++ > 0) return;
  struct sigaction action {};
  action.sa_sigaction = map_the_guard_page;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &mappings.previous);
}

GuardPageTrap::~GuardPageTrap() {
  HostMappings& mappings = host_mappings();
  const std::lock_guard locked(mappings.lock);
  if (is_set_ && --mappings.traps == 0) sigaction(SIGSEGV, &mappings.previous, nullptr);
}

std::unique_ptr<Device> open_host() { return std::make_unique<HostDevice>(); }

}  // namespace fp8check::harness
