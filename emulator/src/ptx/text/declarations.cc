#include "ptx/text/declarations.h"

#include <fmt/core.h>

#include <charconv>
#include <cstring>

namespace fp8check::emulator::ptx {
namespace {

constexpr int64_t kMaxAlignment = 1 << 16;

void parse_initial(Lexer& lexer, DataType type, Variable& variable, int depth) {
  if (depth > kMaxNesting) lexer.refuse("its braces are nested too deeply");
  if (lexer.take("{")) {
    do parse_initial(lexer, type, variable, depth + 1);
    while (lexer.take(","));
    return lexer.expect("}");
  }
  const size_t at = variable.initial.size();
  Word bits = 0;
  if (lexer.sees(Token::Kind::name)) {
    const bool is_generic = lexer.take("generic");
    if (is_generic) lexer.expect("(");
    const std::string_view name = lexer.expect_name();
    if (is_generic) lexer.expect(")");
    if (type.bytes() != sizeof bits) lexer.refuse("an address needs 64 bits");
    variable.pointers.push_back({at, name, static_cast<int64_t>(parse_offset(lexer))});
  } else {
    bits = bits_of_number(parse_number(lexer), type);
  }
  variable.initial.resize(at + type.bytes());
  std::memcpy(&variable.initial[at], &bits, type.bytes());
}

}  // namespace

std::optional<Space> take_space(Lexer& lexer) {
  if (lexer.take(".global")) return Space::global;
  if (lexer.take(".const")) return Space::constant;
  if (lexer.take(".shared")) return Space::shared;
  if (lexer.take(".local")) return Space::local;
  if (lexer.take(".param")) return Space::parameter;
  return std::nullopt;
}

Variable parse_variable(Lexer& lexer, Space space) {
  Variable variable{.space = space};
  std::optional<DataType> type;
  size_t count = 1;
  for (bool describes_target = false; lexer.sees(Token::Kind::modifier);) {
    const std::string_view word = lexer.next().text.substr(1);
    if (word == "align") {
      const size_t alignment = lexer.expect_count(kMaxAlignment, "an alignment");
      if (!std::has_single_bit(alignment)) lexer.refuse("an alignment must be a power of two");
      if (!describes_target) variable.alignment = alignment;
    } else if (word == "attribute") {
      while (!lexer.take(")") && !lexer.sees(Token::Kind::end)) lexer.next();
    }
    describes_target |= word == "ptr";
    if (word == "v2" || word == "v4") count = word[1] - '0';
    if (!type) type = type_named(word);
  }
  if (!type || type->bytes() == 0) lexer.refuse_token("a type of up to 64 bits");
  variable.name = lexer.expect_name();
  variable.bytes = count * type->bytes();
  variable.alignment = std::max(variable.alignment, variable.bytes);
  while (lexer.take("[")) {
    variable.bytes *=
        lexer.sees("]") ? 0 : lexer.expect_count(kMaxVariableBytes, "an array's size");
    if (variable.bytes > kMaxVariableBytes)
      lexer.refuse(fmt::format("a variable has over {} bytes", kMaxVariableBytes));
    lexer.expect("]");
  }
  if (lexer.take("=")) parse_initial(lexer, *type, variable, 0);
  variable.bytes = std::max(variable.bytes, variable.initial.size());
  return variable;
}

Operand parse_number(Lexer& lexer) {
  const bool is_negative = lexer.take("-");
  const std::string_view text = lexer.peek().text;
  if (!lexer.sees(Token::Kind::number)) lexer.refuse_token("a number");
  const char radix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 32) : '\0';
  const bool gives_bits = radix == 'f' || radix == 'd';
  if (!gives_bits && (radix == 'x' || text.find_first_of(".eE") == std::string_view::npos)) {
    const Word magnitude = lexer.expect_integer();
    return {.kind = Operand::Kind::integer, .value = is_negative ? -magnitude : magnitude};
  }
  Word bits = 0;
  double value = 0;
  const char* const end = text.data() + text.size();
  const char* const first = end - text.size();
  const auto read =
      gives_bits ? std::from_chars(first + 2, end, bits, 16) : std::from_chars(first, end, value);
  if (read.ec != std::errc() || read.ptr != end) lexer.refuse_token("a number");
  lexer.next();
  if (!gives_bits) bits = std::bit_cast<Word>(value);
  if (is_negative) bits ^= Word{1} << (radix == 'f' ? 31 : 63);
  return {.kind = radix == 'f' ? Operand::Kind::f32 : Operand::Kind::f64, .value = bits};
}

Word bits_of_number(const Operand& number, DataType type) {
  if (number.kind == Operand::Kind::f64 && type.bytes() == 4)
    return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(number.value)));
  if (number.kind == Operand::Kind::f32 && type.is_f64())
    return std::bit_cast<Word>(double{std::bit_cast<float>(static_cast<uint32_t>(number.value))});
  if (type == kPredicate) return number.value != 0 ? 1 : 0;
  return number.value & ~Word{0} >> (64 - type.bits * type.lanes);
}

Word parse_offset(Lexer& lexer) {
  Word offset = 0;
  while (lexer.take("+") || lexer.sees("-")) offset += parse_number(lexer).value;
  return offset;
}

}  // namespace fp8check::emulator::ptx
