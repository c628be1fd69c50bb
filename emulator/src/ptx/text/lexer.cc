#include "ptx/text/lexer.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "fp8check/emulator/ptx.h"

namespace fp8check::emulator::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) {
  return is_digit(c) || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$';
}

size_t end_of_name(std::string_view text, size_t at) {
  while (at < text.size() && is_in_name(text[at])) ++at;
  return at;
}

size_t end_of_number(std::string_view text) {
  size_t end = end_of_name(text, 0);
  if (text.substr(end).starts_with('.')) end = end_of_name(text, end + 1);
  const bool is_decimal = end < 2 || is_digit(text[1]) || text[1] == '.' || (text[1] | 32) == 'e';
  const bool has_signed_exponent = is_decimal && (text[end - 1] | 32) == 'e' && end < text.size() &&
                                   (text[end] == '-' || text[end] == '+');
  return has_signed_exponent ? end_of_name(text, end + 1) : end;
}

}  // namespace

void Lexer::skip_blanks() {
  comment_ = {};
  while (!rest_.empty()) {
    size_t skipped = 1;
    if (rest_.front() == '\n') {
      ++line_;
    } else if (rest_.starts_with("//")) {
      skipped = std::min(rest_.find('\n'), rest_.size());
      if (line_ == ahead_.line) comment_ = rest_.substr(0, skipped);
    } else if (rest_.starts_with("/*")) {
      skipped = std::min(rest_.find("*/", 2), rest_.size() - 2) + 2;
      line_ += static_cast<int>(std::ranges::count(rest_.substr(0, skipped), '\n'));
    } else if (static_cast<unsigned char>(rest_.front()) > ' ') {
      return;
    }
    rest_.remove_prefix(skipped);
  }
}

Token Lexer::next() {
  const Token taken = ahead_;
  skip_blanks();
  Token::Kind kind = Token::Kind::mark;
  size_t length = 1;
  if (rest_.empty()) {
    kind = Token::Kind::end;
    length = 0;
  } else if (is_digit(rest_[0])) {
    kind = Token::Kind::number;
    length = end_of_number(rest_);
  } else if (is_in_name(rest_[0]) || rest_[0] == '%') {
    kind = Token::Kind::name;
    length = end_of_name(rest_, 1);
  } else if (rest_[0] == '.') {
    kind = Token::Kind::modifier;
    length = end_of_name(rest_, 1);
    while (rest_.substr(length).starts_with("::")) length = end_of_name(rest_, length + 2);
  } else if (rest_[0] == '"') {
    const size_t close = rest_.find_first_of("\"\n", 1);
    if (close != std::string_view::npos && rest_[close] == '"') {
      kind = Token::Kind::string;
      length = close + 1;
    }
  }
  ahead_ = {kind, rest_.substr(0, length), line_};
  rest_.remove_prefix(length);
  return taken;
}

bool Lexer::take(std::string_view text) {
  if (!sees(text)) return false;
  next();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!take(text)) refuse_token(fmt::format("'{}'", text));
}

std::string_view Lexer::expect_name() {
  if (!sees(Token::Kind::name)) refuse_token("a name");
  return next().text;
}

uint64_t Lexer::expect_integer() {
  std::string_view digits = ahead_.text;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = 10;
  if (digits.size() > 1 && digits[0] == '0') {
    base = (digits[1] | 32) == 'x' ? 16 : (digits[1] | 32) == 'b' ? 2 : 8;
    digits.remove_prefix(base == 8 ? 1 : 2);
  }
  uint64_t value = 0;
  const char* const end = digits.data() + digits.size();
  const auto read = std::from_chars(end - digits.size(), end, value, base);
  if (read.ec != std::errc() || read.ptr != end) refuse_token("an integer");
  next();
  return value;
}

int64_t Lexer::expect_count(int64_t limit, const char* what) {
  const uint64_t count = expect_integer();
  if (count > static_cast<uint64_t>(limit)) refuse(fmt::format("{} is over {}", what, limit));
  return static_cast<int64_t>(count);
}

std::string_view Lexer::skip_braces() {
  const char* const first = ahead_.text.data();
  expect("{");
  for (int64_t depth = 1;;) {
    if (sees(Token::Kind::end)) refuse_token("'}'");
    const Token token = next();
    if (token.kind != Token::Kind::mark) continue;
    depth += token.text[0] == '{' ? 1 : token.text[0] == '}' ? -1 : 0;
    if (depth == 0) return {first, token.text.data() + 1};
  }
}

void Lexer::refuse(const std::string& why) const {
  throw Unreadable(fmt::format("PTX line {}: {}", ahead_.line, why));
}

void Lexer::refuse_token(std::string_view expected) const {
  refuse(sees(Token::Kind::end)
             ? fmt::format("the text ends where {} should be", expected)
             : fmt::format("'{}' stands where {} should be", ahead_.text.substr(0, 40), expected));
}

}  // namespace fp8check::emulator::ptx
