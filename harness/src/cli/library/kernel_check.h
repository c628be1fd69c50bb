// A campaign on one kernel, driven from the caller's process, for tests in C++ and Python.
#pragma once

#include "engine/executor.h"
#include "fp8check/check.h"
#include "record/record.h"

namespace fp8check::harness {

struct CheckSetting {
  DeviceInfo device;
  /// Gives a place to run the kernel. Once its domain has been found, it is asked again with that.
  std::function<std::unique_ptr<Executor>(const std::optional<std::string>& found_domain)> executor;
  /// What a person types to run a case again.
  std::function<std::string(const Case&)> replay_command;
  /// Gets the record of a check in which nothing was wrong, and may add to it and to the text.
  std::function<void(Record&, std::ostream&)> follow_up = {};
};

struct KernelCheck {
  Report report;
  std::string found_domain = {};
  bool device_lost = false;
};

KernelCheck check_kernel(const Subject& subject, const Options& options,
                         const CheckSetting& setting);

}  // namespace fp8check::harness
