// What `fp8check bench` races, and against what.
#pragma once

#include <vector>

#include "model/case.h"

namespace fp8check::harness {

struct Race {
  std::string suite;
  Case ours;
  /// The GEMM that cuBLASLt runs. Without one, the peer of a linear layer is its products in
  /// BF16, and that of anything else a device copy that moves as many bytes.
  std::optional<Case> peer;
};

std::vector<Race> standard_races();

/// A race for any case. cuBLASLt gets the nearest one that it accepts: aligned and K-contiguous.
Race race_for(std::string suite, Case ours);

}  // namespace fp8check::harness
