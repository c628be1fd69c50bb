#include "cli/selftest/planted.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/errors.h"
#include "base/text.h"

namespace fp8check::harness {
namespace {

/// While it lives, the device runs the patched kernels with one fault on.
class Planting {
 public:
  Planting(Device& device, int fault) : device_(device), original_(device.kernels()) {
    planted::activate(fault);
    device.use_kernels(planted::kernel_library(device.info().is_gpu));
  }
  ~Planting() { device_.use_kernels(original_); }
  Planting(const Planting&) = delete;
  Planting& operator=(const Planting&) = delete;

 private:
  Device& device_;
  const KernelLibrary& original_;
};

int find_fault(std::string_view name) {
  if (name == kNothingPlanted) return planted::kNoFault;
  const std::span<const PlantedFault> faults = planted_faults();
  const auto fault = std::ranges::find(faults, name, &PlantedFault::name);
  if (fault == faults.end()) {
    throw InputError(fmt::format("there is no planted fault {}; `fp8check selftest` lists them",
                                 in_quotes(name)));
  }
  if (fault->is_stale) {
    throw InputError(fmt::format("the fault {} no longer fits the kernels' source", name));
  }
  return static_cast<int>(fault - faults.begin());
}

Subject with_fault(const Subject& kernel, int fault, const std::string& name) {
  Subject subject = kernel;
  subject.name = name;
  subject.runs_on = [&kernel](const DeviceInfo& device) {
    return kernel.runs_on(device) && (!device.is_gpu || !multiplies(kernel.domain.operation));
  };
  subject.prepare = [&kernel, fault](Trial& trial) {
    const Planting for_planning(trial.device(), fault);
    Prepared prepared = kernel.prepare(trial);
    prepared.launches = {[&trial, fault, launch = prepared.launches.front()] {
      const Planting for_launching(trial.device(), fault);
      return launch();
    }};
    return prepared;
  };
  return subject;
}

}  // namespace

std::span<const PlantedFault> planted_faults() { return planted::faults(); }

const Subject* find_planted_subject(std::string_view name) {
  static std::map<std::string, Subject> made;
  const size_t plus = name.rfind('+');
  if (plus == std::string_view::npos) return nullptr;
  const Subject& kernel = find_subject(name.substr(0, plus));
  if (kernel.is_peer || kernel.name.find('+') != std::string::npos) {
    throw InputError(fmt::format("no fault can be planted in {}", kernel.name));
  }
  const std::string key(name);
  return &made.try_emplace(key, with_fault(kernel, find_fault(name.substr(plus + 1)), key))
              .first->second;
}

}  // namespace fp8check::harness
