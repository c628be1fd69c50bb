#include "ptx/instructions/opcodes.h"

namespace fp8check::emulator::ptx {

void decode_instruction(Decoder& in) {
  static const Opcodes of_reals = real_opcodes();
  static const Opcodes others = [] {
    Opcodes all;
    for (const auto family : {atomic_opcodes, barrier_opcodes, comparison_opcodes, control_opcodes,
                              conversion_opcodes, copy_opcodes, integer_opcodes, lane_opcodes,
                              matrix_opcodes, memory_opcodes, special_function_opcodes}) {
      all.merge(family());
    }
    return all;
  }();
  const Opcodes& table = of_reals.contains(in.opcode()) && in.names_a_real() ? of_reals : others;
  const auto found = table.find(in.opcode());
  require(found != table.end());
  found->second(in);
}

void ignore(Decoder& in) {
  while (in.operands_left() > 0) in.operand();
  in.drop_modifiers();
}

}  // namespace fp8check::emulator::ptx
