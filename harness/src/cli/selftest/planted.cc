#include "cli/selftest/planted.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

#include "adapters/plugin.h"
#include "base/errors.h"
#include "base/text.h"
#include "device/stand_in.h"
#include "ops/registry.h"
#include "planted/switch.h"

namespace fp8check::harness {
namespace {

constexpr std::string_view kNothingPlanted = "nothing";

/// It switches the library's own copy of the fault.
const kernels::KernelLibrary& (*planted_ptx)(int fault) = nullptr;

const kernels::KernelLibrary& patched_kernels(bool on_gpu) {
  return planted_ptx != nullptr && !on_gpu ? planted_ptx(planted::active)
                                           : planted::kernel_library(on_gpu);
}

int find_fault(std::string_view name) {
  if (name == kNothingPlanted) return planted::kNoFault;
  const std::span<const planted::Fault> faults = planted::faults();
  const auto fault = std::ranges::find(faults, name, &planted::Fault::name);
  if (fault == faults.end()) {
    throw InputError(fmt::format("there is no planted fault {}; `fp8check selftest` lists them",
                                 in_quotes(name)));
  }
  if (fault->is_stale) {
    throw InputError(fmt::format("the fault {} no longer fits the kernels' source", name));
  }
  return static_cast<int>(fault - faults.begin());
}

/// The fault is switched on when a call is prepared, and stays on until the next is.
Subject with_fault(const std::string& kernel, int fault) {
  static const std::vector<Subject> patched = make_subjects(patched_kernels);
  const Subject& sound = *std::ranges::find(patched, kernel, &Subject::name);
  Subject subject = sound;
  subject.is_interpreted = planted_ptx != nullptr;
  subject.runs_on = [&sound](const DeviceInfo& device) {
    return sound.runs_on(device) && (!device.is_gpu || planted::is_patched_for_gpu(sound.name));
  };
  subject.prepare = [&sound, fault](const Call& call) {
    planted::activate(fault);
    return sound.prepare(call);
  };
  return subject;
}

}  // namespace

const Subject& find_subject_or_planted(std::string_view name) {
  static std::map<std::string, Subject, std::less<>> made;
  const size_t plus = name.find('+');
  const Subject& kernel = find_subject(name.substr(0, plus));
  if (plus == std::string_view::npos) return kernel;
  if (const auto found = made.find(name); found != made.end()) return found->second;
  if (kernel.is_peer) throw InputError(fmt::format("no fault can be planted in {}", kernel.name));
  Subject subject = with_fault(kernel.name, find_fault(name.substr(plus + 1)));
  subject.name = name;
  return made.emplace(name, std::move(subject)).first->second;
}

void plant_in_ptx(const std::string& path) {
  void* const library = load_library(path, true);
  planted_ptx = reinterpret_cast<decltype(planted_ptx)>(dlsym(library, "fp8check_planted_kernels"));
  if (planted_ptx == nullptr || !attach_stand_in(library))
    throw InputError(fmt::format("{} is not the target planted_ptx", printable(path)));
}

const Subject& faulty_subject(const planted::Fault& fault) {
  return find_subject_or_planted(fmt::format("{}+{}", fault.kernel, fault.name));
}

const Subject& control_subject(const planted::Fault& fault) {
  return find_subject_or_planted(fmt::format("{}+{}", fault.kernel, kNothingPlanted));
}

}  // namespace fp8check::harness
