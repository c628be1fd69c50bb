// The decoders of each family of instructions.
#pragma once

#include "ptx/compile/decoder.h"
#include "ptx/numbers/rounding.h"

namespace fp8check::emulator::ptx {

using Opcodes = std::unordered_map<std::string_view, void (*)(Decoder&)>;

Opcodes atomic_opcodes();
Opcodes barrier_opcodes();
Opcodes comparison_opcodes();
Opcodes control_opcodes();
Opcodes conversion_opcodes();
Opcodes copy_opcodes();
Opcodes integer_opcodes();
Opcodes lane_opcodes();
Opcodes matrix_opcodes();
Opcodes memory_opcodes();
/// Some of these opcodes are those of integers too.
Opcodes real_opcodes();
Opcodes special_function_opcodes();

void decode_instruction(Decoder& in);
/// Emits a check that the register is not the accumulator of a wgmma in flight.
void check_accumulator(Decoder& in, Slot slot);

/// Takes the type, and .rn, .ftz, .sat and their like.
RealForm real_form(Decoder& in);

// What Decoder::type may be asked for.
inline bool is_integer(DataType type) { return type.kind <= DataType::Kind::integer; }
inline bool is_one_integer(DataType type) { return is_integer(type) && type.lanes == 1; }
inline bool is_word(DataType type) { return is_integer(type) && type.bits == 32; }
inline bool is_arithmetic_real(DataType type) {
  return type.kind == DataType::Kind::real && type.bits >= 16;
}
inline bool is_storable(DataType type) { return type.bytes() > 0; }

/// For instructions that change nothing which is modelled.
void ignore(Decoder& in);

}  // namespace fp8check::emulator::ptx
