// One mma or wgmma on a warp's 16 rows, in any type. docs/ptx.md has the rules.
#pragma once

#include <span>

#include "fp8check/reference/instruction.h"
#include "ptx/text/types.h"

namespace fp8check::emulator::ptx {

inline constexpr int kTileRows = 16;
inline constexpr int kMaxTileCols = 256;
/// An operand's row, in words. An instruction that has half as many leaves zeros in the rest.
using OperandRow = std::array<uint32_t, 8>;
/// F32, S32, or F16 in the low half.
using SumRow = std::array<uint32_t, kMaxTileCols>;

struct TensorForm {
  DataType sum;
  DataType a;
  DataType b;
  bool saturates = false;

  [[nodiscard]] bool is_modelled() const;
};

/// `fp8_rule` is for FP8, and `architecture` for the wider types.
void multiply_tile(const TensorForm& form, const reference::InstructionRule& fp8_rule,
                   int architecture, std::span<const OperandRow, kTileRows> a,
                   std::span<const OperandRow> b, std::span<SumRow, kTileRows> sums);

}  // namespace fp8check::emulator::ptx
