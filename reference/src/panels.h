// The operands of one instruction, decoded into the form that the vector code reads.
#pragma once

#include <cstdint>

#include "fp8check/reference/instruction.h"

namespace fp8check::reference::internal {

inline constexpr int kPanelRows = 256;
inline constexpr int kPanelCols = 64;
inline constexpr int kMaxLanes = 16;

/// K is reordered so that each group's products are consecutive. NaN and Inf are stored as zeros.
/// A vector may reach past `cols`, into an earlier panel's factors. Those lanes' sums are dropped.
struct alignas(64) Panels {
  float b_values[kInstructionK][kPanelCols];
  int8_t b_exponents[kInstructionK][kPanelCols];
  float a_values[kPanelRows][kInstructionK];
  /// Each exponent four times over: broadcasting a word is a plain load, and a byte is not.
  uint32_t a_exponents[kPanelRows][kInstructionK];
  int rows;
  int cols;
};

/// Advances the accumulators of a panel by one instruction.
using PanelKernel = void (*)(const InstructionRule&, const Panels&, float* c, int64_t c_stride);

PanelKernel panel_kernel(Simd simd);

}  // namespace fp8check::reference::internal
