#include "report/escape.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace fp8check::harness {
namespace {

/// More backticks than `text` has in a row.
std::string fence_for(std::string_view text, size_t least) {
  size_t run = 0;
  for (const char letter : text) {
    run = letter == '`' ? run + 1 : 0;
    least = std::max(least, run + 1);
  }
  std::string fence(least, '`');
  return fence;
}

}  // namespace

std::string as_xml(std::string_view text) {
  std::string xml;
  for (const char letter : printable(text)) {
    if (letter == '<' || letter == '>' || letter == '&' || letter == '"' || letter == '\'') {
      xml += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      xml += letter;
    }
  }
  return xml;
}

std::string one_line(std::string_view text, size_t longest) {
  while (text.ends_with('\n')) text.remove_suffix(1);
  std::string line = printable(text.substr(0, longest));
  std::ranges::replace(line, '\n', ' ');
  return text.size() > longest ? line + "..." : line;
}

std::string as_code(std::string_view text) {
  constexpr size_t kLongest = 600;
  const std::string line = one_line(text, kLongest);
  if (line.empty()) return {};
  const std::string fence = fence_for(line, 1);
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", line);
}

std::string as_cell(std::string_view text) {
  std::string cell;
  for (const char letter : as_code(text)) {
    // Renderers disagree on whether a backslash before an escaped bar undoes the escape.
    if (letter == '|') cell += cell.ends_with('\\') ? " \\" : "\\";
    cell += letter;
  }
  return cell;
}

std::string as_block(std::string_view text, std::string_view language) {
  const std::string body = printable(text);
  return fmt::format("{0}{1}\n{2}{3}{0}\n", fence_for(body, 3), language, body,
                     body.ends_with('\n') ? "" : "\n");
}

}  // namespace fp8check::harness
