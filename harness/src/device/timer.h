// Times launches on a GPU.
#pragma once

#include "device/device.h"

namespace fp8check::harness {

struct Timing {
  double median_us = 0;
  double spread = 0;  ///< The interquartile range, over the median.
  int rounds = 0;
};

/// Times each launch `rounds` times, taking turns, with the L2 cache flushed before every one.
std::vector<Timing> time_interleaved(Device& device, const std::vector<Launch>& launches,
                                     int rounds);

/// A device-to-device copy of `bytes`, which so moves twice as many.
Launch device_copy(Device& device, size_t bytes);

}  // namespace fp8check::harness
