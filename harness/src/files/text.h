// Reading and writing whole files, and showing users' text safely.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace fp8check::harness {

/// In quotes, cut short if long, and with every byte that is not printable ASCII as \xNN.
std::string in_quotes(std::string_view text);

/// Throws InputError if the file cannot be read or holds more than `max_bytes`.
std::string read_file(const std::filesystem::path& path, size_t max_bytes);

/// Replaces the file in one step, so a failure leaves the old one whole. Throws InputError.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// Throws the InputError that write_file would, before a long run and not after it.
void check_writable(const std::filesystem::path& path);

}  // namespace fp8check::harness
