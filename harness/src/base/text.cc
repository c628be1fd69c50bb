#include "base/text.h"

#include <fmt/core.h>
#include <iconv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "base/errors.h"

namespace fp8check::harness {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view verb, const fs::path& path, std::string_view reason) {
  throw InputError(fmt::format("cannot {} {}: {}", verb, path.string(), reason));
}

fs::path draft_of(const fs::path& path) {
  return fmt::format("{}.{}.part", path.string(), getpid());
}

/// The bytes of the first character. Zero if it is a control character, or is not UTF-8.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return (lead >= ' ' && lead != 0x7F) || lead == '\n' ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > std::min<size_t>(4, text.size())) return 0;
  uint32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<uint32_t, 3> kLeast{0xA0, 0x800, 0x10000};
  const bool is_character = code <= 0x10FFFF && code >> 11 != 0xD800 >> 11 && (code | 1) != 0xFFFF;
  return is_character && code >= kLeast.at(length - 2) ? length : 0;
}

/// Without a byte-order mark, UTF-16 shows by the zero half of its first letter.
const char* utf16_kind(std::string_view bytes) {
  if (bytes.size() < 2 || (bytes[0] == 0 && bytes[1] == 0)) return nullptr;
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == 0) return "UTF-16LE";
  return bytes.starts_with("\xFE\xFF") || bytes[0] == 0 ? "UTF-16BE" : nullptr;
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

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    shown += length > 0 ? text.substr(0, length) : "?";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

std::vector<std::string> split_at(char separator, std::string_view text) {
  std::vector<std::string> parts;
  std::istringstream stream(std::string(text) + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string read_file(const fs::path& path, size_t max_bytes) {
  std::error_code error;
  if (fs::is_directory(path, error)) fail("read", path, "it is a directory");
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("read", path, std::strerror(errno));
  const auto require_room = [&](size_t bytes) {
    if (bytes > max_bytes)
      fail("read", path, fmt::format("it is larger than the limit of {} MiB", max_bytes >> 20));
  };
  std::string contents;
  if (const size_t size = fs::file_size(path, error); !error) {
    require_room(size);
    contents.reserve(size);
  }
  for (std::array<char, 1 << 16> chunk{}; file;) {
    file.read(chunk.data(), chunk.size());
    contents.append(chunk.data(), file.gcount());
    require_room(contents.size());  // A pipe has no size to ask for.
  }
  if (file.bad()) fail("read", path, std::strerror(errno));
  return contents;
}

std::string read_text(const fs::path& path, size_t max_bytes) {
  std::string text = read_file(path, max_bytes);
  if (const char* const kind = utf16_kind(text)) {
    std::string converted(text.size() / 2 * 3, '\0');
    char* from = text.data();
    char* to = converted.data();
    size_t unread = text.size();
    size_t room = converted.size();
    iconv_t converter = iconv_open("UTF-8", kind);
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
    if (unread > 0) fail("read", path, "it is not text in UTF-8 or UTF-16");
    converted.resize(converted.size() - room);
    text = std::move(converted);
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

bool is_replaceable(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  return !fs::exists(status) || fs::is_regular_file(status);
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

void check_outputs(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs) {
  std::error_code error;
  std::vector<fs::path> taken = inputs;
  for (const fs::path& output : outputs) {
    if (output.empty()) continue;
    check_writable(output);
    const auto resolved = [&](const fs::path& path) {
      return fs::weakly_canonical(fs::absolute(path, error), error);
    };
    const bool is_stream = fs::exists(output, error) && !fs::is_regular_file(output, error);
    for (const fs::path& other : taken) {
      if (!is_stream && !other.empty() && resolved(other) == resolved(output))
        fail("write", output, "it is also one of this command's other files");
    }
    taken.push_back(output);
  }
}

}  // namespace fp8check::harness
