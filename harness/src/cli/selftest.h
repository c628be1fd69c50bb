// `fp8check selftest`.
#pragma once

#include <string>

#include "device/device.h"

namespace fp8check::harness {

struct SelftestOptions {
  DeviceChoice device;
  std::string faults = "*";
  int64_t seed = 1;
  int64_t cases = 5000;
  int jobs = 0;  ///< Zero chooses.
  std::string ptx;
};

int selftest_command(const SelftestOptions& options);

}  // namespace fp8check::harness
