// Users' text, made to stay text.
#pragma once

#include <string>
#include <string_view>

namespace fp8check::harness {

/// For XML and HTML alike, between tags or in a quoted attribute.
std::string as_xml(std::string_view text);

/// A Markdown code span on one line, in which not even a mention or an issue number is live.
std::string as_code(std::string_view text);
/// The same for a table's cell.
std::string as_cell(std::string_view text);
/// A fenced Markdown block.
std::string as_block(std::string_view text, std::string_view language = "text");

/// Printable, on one line, and cut to `longest` bytes.
std::string one_line(std::string_view text, size_t longest = 4096);

}  // namespace fp8check::harness
