// The device that a run uses, as the parent knows it. Only children open it.
#pragma once

#include "device/device.h"

namespace fp8check::harness {

struct Target {
  DeviceInfo info;
  emulator::Config emulator;
  std::string why_no_gpu;       ///< If a GPU was looked for and the emulator stands in.
  bool bare_workspace = false;  ///< See device/bare_workspace.h.

  /// Opens and probes the device in a child, so that this process stays free to fork. Throws NoGpu.
  static Target inspect(const DeviceChoice& choice);
  /// Whether that would give the emulator.
  static bool is_emulated(const DeviceChoice& choice);

  [[nodiscard]] std::unique_ptr<Device> open() const;
  /// A line on the device and a line on its instruction models.
  [[nodiscard]] std::string describe() const;
};

}  // namespace fp8check::harness
