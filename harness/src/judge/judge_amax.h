// The verdict on an amax, and what a wrong one was made of.
#pragma once

#include <optional>

#include "fp8check/reference/matrix.h"
#include "model/verdict.h"

namespace fp8check::harness {

struct AmaxResult {
  reference::MatrixView x;
  float of_x;                    ///< The right amax of `x` alone.
  std::optional<float> earlier;  ///< What the slot held, if the call adds to it.
  reference::MatrixView slot;
};

Judgement judge_amax(std::string_view name, const AmaxResult& result);

}  // namespace fp8check::harness
