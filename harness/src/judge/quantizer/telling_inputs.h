// Some conventions differ on one input in a million. This finds such inputs, so that a kernel can
// be asked about them at the start of a run, and not contradict its convention in the middle.
#pragma once

#include <functional>

#include "judge/quantizer/conventions.h"

namespace fp8check::harness {

/// The numbers that a kernel takes, beside ordinary ones.
struct InputRange {
  bool tiny = true;
  bool huge = true;
  bool non_finite = true;
};

/// Runs the kernel so that each group holds these elements, with this scale if it is given one.
/// Returns no group if that failed.
using Ask = std::function<Groups(const std::vector<float>& elements, float scale)>;

/// Drops conventions until those that are left agree on all the inputs tried. Stops, and returns
/// false, at an answer that none of them explains.
bool tell_apart(Conventions& conventions, reference::ScaleSetting setting, bool scale_is_given,
                const InputRange& range, const Ask& ask);

}  // namespace fp8check::harness
