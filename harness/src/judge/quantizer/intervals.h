// The verdict on a quantizer whose input is itself computed, with an approximate function. There is
// no single right answer, so each scale and code must lie in an interval.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "fp8check/reference/matrix.h"
#include "model/verdict.h"

namespace fp8check::harness {

/// The value to quantize is the product of these three, taken in this order.
struct Factors {
  double approximate;  ///< Positive, such as a sigmoid.
  double error;        ///< Of that, as a share of it, in an honest kernel.
  float second;
  float third;
};

struct Formula {
  std::function<void(int64_t row, std::span<Factors>)> of_row;
  /// Of the first factor and of the two products, any of which a kernel may hold in 16 bits.
  std::array<const char*, 3> stages;
  reference::Type input;
};

struct ComputedQuantizeResult {
  reference::MatrixView out;
  reference::MatrixView scales;  ///< A row for each of `out`.
  int64_t group_cols;            ///< That share a scale.
};

/// Whether one choice of roundings, and one rule for the scales, explains every element.
bool lies_in_the_intervals(const Formula& formula, const ComputedQuantizeResult& result);

/// Bounded if so, and otherwise wrong.
Judgement judge_by_intervals(const Formula& formula, const ComputedQuantizeResult& result);

}  // namespace fp8check::harness
