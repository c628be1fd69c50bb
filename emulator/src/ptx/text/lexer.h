// Cuts PTX into tokens, one ahead of the parser.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fp8check::emulator::ptx {

struct Token {
  /// A modifier starts with its dot. Directives are modifiers too.
  enum class Kind : uint8_t { end, name, modifier, number, string, mark };

  Kind kind = Kind::end;
  std::string_view text = {};
  int line = 0;
};

class Lexer {
 public:
  Lexer(std::string_view text, int first_line) : rest_(text), line_(first_line) { next(); }

  [[nodiscard]] const Token& peek() const { return ahead_; }
  [[nodiscard]] bool sees(Token::Kind kind) const { return ahead_.kind == kind; }
  [[nodiscard]] bool sees(std::string_view text) const { return ahead_.text == text; }
  /// The rest of the line, if a comment follows the token that was last taken.
  [[nodiscard]] std::string_view comment() const { return comment_; }

  Token next();
  bool take(std::string_view text);

  // These throw Unreadable, with the line.
  void expect(std::string_view text);
  std::string_view expect_name();
  uint64_t expect_integer();
  /// An integer up to `limit`.
  int64_t expect_count(int64_t limit, const char* what);
  /// From an opening brace past the one that closes it. Returns all that.
  std::string_view skip_braces();
  [[noreturn]] void refuse(const std::string& why) const;
  [[noreturn]] void refuse_token(std::string_view expected) const;

 private:
  void skip_blanks();

  std::string_view rest_;
  int line_;
  Token ahead_;
  std::string_view comment_;
};

}  // namespace fp8check::emulator::ptx
