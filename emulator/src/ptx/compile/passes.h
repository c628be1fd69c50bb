// What is done to a function's statements before they are decoded.
#pragma once

#include "ptx/text/syntax.h"

namespace fp8check::emulator::ptx {

// The two factors that an approximate division becomes. No text can name these opcodes.
inline constexpr std::string_view kScaledDividend = "scaled dividend";
inline constexpr std::string_view kDivisorReciprocal = "divisor reciprocal";

/// Does what ptxas does that changes bits: division becomes a product, and products fuse into sums.
void rewrite_as_ptxas(Body& body, bool fuses);

struct RegisterSlots {
  std::vector<uint32_t> of_register;
  uint32_t count = 0;
};
/// Registers that are never alive together share a slot, which keeps a block's files in the cache.
RegisterSlots assign_slots(const Body& body);

/// For each register, whether it may hold a wgmma's accumulator.
std::vector<bool> find_accumulators(const Body& body);

}  // namespace fp8check::emulator::ptx
