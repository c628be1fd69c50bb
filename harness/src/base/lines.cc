#include "base/lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/text.h"

namespace fp8check::harness {
namespace {

constexpr size_t kMaxFileBytes = size_t{64} << 20;
constexpr size_t kMaxItems = 1'000'000;
constexpr std::string_view kSpaces = " \t\n\v\f\r";
/// A byte-order mark, and the no-break, narrow and zero-width spaces; then the first in Latin-1.
constexpr std::array<std::string_view, 5> kOddSpaces{"\xEF\xBB\xBF", "\xC2\xA0", "\xE2\x80\xAF",
                                                     "\xE2\x80\x8B", "\xA0"};

/// Calls `visit(number, line)` for each line that holds more than a comment.
template <class Visit>
void visit_lines(std::string_view text, Visit visit) {
  for (size_t number = 1; !text.empty(); ++number) {
    const auto is_break = [](char letter) { return letter == '\n' || letter == '\r'; };
    const size_t end = std::ranges::find_if(text, is_break) - text.begin();
    const std::string_view line = text.substr(0, end);
    const size_t first = line.find_first_not_of(kSpaces);
    if (first != std::string_view::npos && line[first] != '#') visit(number, line);
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  }
}

}  // namespace

std::string content_of(std::string_view line) {
  std::string plain;
  for (std::string_view rest = line.substr(0, line.find('#')); !rest.empty();) {
    const auto* const odd = std::ranges::find_if(
        kOddSpaces, [&](std::string_view space) { return rest.starts_with(space); });
    plain += odd != kOddSpaces.end() ? ' ' : rest.front();
    rest.remove_prefix(odd != kOddSpaces.end() ? odd->size() : 1);
  }
  plain.erase(plain.find_last_not_of(kSpaces) + 1);
  return plain.erase(0, plain.find_first_not_of(kSpaces));
}

void for_each_line(const std::filesystem::path& path,
                   const std::function<void(std::string_view)>& read) {
  const std::string text = read_text(path, kMaxFileBytes);
  size_t items = 0;
  visit_lines(text, [&](size_t /*number*/, std::string_view /*line*/) { ++items; });
  if (items > kMaxItems)
    throw InputError(fmt::format("{} has more than the limit of a million lines", path.string()));
  visit_lines(text, [&](size_t number, std::string_view line) {
    try {
      if (const std::string content = content_of(line); !content.empty()) read(content);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", path.string(), number, error.what()));
    }
  });
}

}  // namespace fp8check::harness
