#include "files/text.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "errors.h"

namespace fp8check::harness {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view verb, const fs::path& path, std::string_view reason) {
  throw InputError(fmt::format("cannot {} {}: {}", verb, path.string(), reason));
}

/// A pipe, a device or a link such as /dev/stdout is written in place, and never replaced.
bool is_replaceable(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  return !fs::exists(status) || fs::is_regular_file(status);
}

fs::path draft_of(const fs::path& path) {
  return fmt::format("{}.{}.part", path.string(), getpid());
}

}  // namespace

std::string in_quotes(std::string_view text) {
  constexpr size_t kLongest = 60;
  std::string shown = "'";
  for (const char letter : text.substr(0, kLongest)) {
    const bool printable = letter >= ' ' && letter <= '~';
    shown +=
        printable ? std::string(1, letter) : fmt::format("\\x{:02X}", static_cast<uint8_t>(letter));
  }
  return shown + (text.size() > kLongest ? "...'" : "'");
}

std::string read_file(const fs::path& path, size_t max_bytes) {
  std::error_code error;
  if (fs::is_directory(path, error)) fail("read", path, "it is a directory");
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("read", path, std::strerror(errno));
  std::string contents;
  for (std::array<char, 1 << 16> chunk{}; file;) {
    file.read(chunk.data(), chunk.size());
    contents.append(chunk.data(), file.gcount());
    if (contents.size() > max_bytes) {
      fail("read", path, fmt::format("it is larger than the limit of {} MiB", max_bytes >> 20));
    }
  }
  if (file.bad()) fail("read", path, std::strerror(errno));
  return contents;
}

void write_file(const fs::path& path, std::string_view contents) {
  const fs::path draft = is_replaceable(path) ? draft_of(path) : path;
  std::ofstream file(draft, std::ios::binary);
  file << contents;
  file.close();
  std::error_code error(file ? 0 : errno, std::generic_category());
  if (draft != path) {
    if (!error) fs::rename(draft, path, error);
    std::error_code ignored;
    fs::remove(draft, ignored);
  }
  if (error) fail("write", path, error.message());
}

void check_writable(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) fail("write", path, "it is a directory");
  if (!is_replaceable(path)) return;
  if (!std::ofstream(draft_of(path))) fail("write", path, std::strerror(errno));
  fs::remove(draft_of(path), error);
}

}  // namespace fp8check::harness
