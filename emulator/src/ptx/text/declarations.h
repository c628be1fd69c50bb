// What the parsers of a module and of a function's body both read.
#pragma once

#include "ptx/text/lexer.h"
#include "ptx/text/syntax.h"

namespace fp8check::emulator::ptx {

inline constexpr int64_t kMaxVariableBytes = int64_t{1} << 28;
inline constexpr int kMaxNesting = 64;

/// Takes a directive such as ".shared", if one is next.
std::optional<Space> take_space(Lexer& lexer);
/// All that follows the space in the declaration of one variable.
Variable parse_variable(Lexer& lexer, Space space);
/// With its sign.
Operand parse_number(Lexer& lexer);
/// The bits of a number as a value of `type`.
Word bits_of_number(const Operand& number, DataType type);
/// Any run of "+4", "+-4" or "-4".
Word parse_offset(Lexer& lexer);

}  // namespace fp8check::emulator::ptx
