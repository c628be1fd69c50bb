// Lists with an item on each line, as people type and save them.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace fp8check::harness {

/// A line without its # comment, its outer spaces, and the marks that copying from a page leaves.
std::string content_of(std::string_view line);

/// Calls `read` with each content that is not empty. Any line ending, a byte-order mark and UTF-16
/// are fine. An InputError from `read` is thrown again with the file's name and the line's number.
void for_each_line(const std::filesystem::path& path,
                   const std::function<void(std::string_view)>& read);

}  // namespace fp8check::harness
