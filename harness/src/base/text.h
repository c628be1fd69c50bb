// Reading and writing whole files, and showing users' text safely.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace fp8check::harness {

/// In quotes, cut short if long, and with every byte that is not printable ASCII as \xNN.
std::string in_quotes(std::string_view text);

/// With a question mark for each control character but the newline, and each byte that is not
/// UTF-8.
std::string printable(std::string_view text);

/// The parts between separators, empty ones too. There is always one.
std::vector<std::string> split_at(char separator, std::string_view text);

/// "1 case", "2 cases".
std::string counted(size_t count, std::string_view noun);

/// Throws InputError if the file cannot be read or holds more than `max_bytes`.
std::string read_file(const std::filesystem::path& path, size_t max_bytes);

/// Reads a text file as UTF-8, though it was saved with a byte-order mark or as UTF-16.
std::string read_text(const std::filesystem::path& path, size_t max_bytes);

/// False for a pipe, a device or a link such as /dev/stdout, which is written in place.
bool is_replaceable(const std::filesystem::path& path);

/// Replaces the file in one step, so a failure leaves the old one whole. Throws InputError.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// Throws the InputError that write_file would, before a long run and not after it.
void check_writable(const std::filesystem::path& path);

/// check_writable for each output that is not empty. It must also be no other output, and no input.
void check_outputs(const std::vector<std::filesystem::path>& outputs,
                   const std::vector<std::filesystem::path>& inputs);

}  // namespace fp8check::harness
