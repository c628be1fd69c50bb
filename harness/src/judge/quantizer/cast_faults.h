// Faults in the cast of one element, modelled so that a diagnosis can reproduce the wrong bits.
#pragma once

#include <span>
#include <string_view>

#include "judge/quantizer/quantized.h"

namespace fp8check::harness {

struct CastFault {
  std::string_view diagnosis;  ///< Variants of one fault share it.
  /// What reaches a sound cast in place of the scaled element.
  float (*scaled)(float x, const GroupScale& scale, reference::ScaleSetting types);
};

std::span<const CastFault> cast_faults();

/// How many of the group's codes differ from those of this scale and cast, and fault if any.
int64_t wrong_codes_in(const Group& group, const GroupScale& scale, const reference::FP8Cast& cast,
                       const CastFault* fault = nullptr);
int64_t wrong_codes_in(const Groups& groups, const Convention& convention,
                       const CastFault* fault = nullptr);

}  // namespace fp8check::harness
