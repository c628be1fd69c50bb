// The container that nvcc embeds in a program. Its layout is not documented, and was read from
// what CUDA 12.6 to 13.0 write.
#include <fmt/format.h>
#include <lz4.h>
#include <zstd.h>

#include <cstring>
#include <set>

#include "fp8check/emulator/ptx.h"

namespace fp8check::emulator::ptx {
namespace {

constexpr uint32_t kMagic = 0xBA55ED50;
constexpr uint16_t kPtxKind = 1;
constexpr size_t kLeastEntryHeader = 64;
constexpr uint64_t kLz4 = 0x2000;
constexpr uint64_t kZstd = 0x8000;
/// As in sm_90a. Such code runs on no later GPU.
constexpr uint64_t kSpecific = 0x100000;

[[noreturn]] void refuse_fatbin(const char* why) {
  throw Unreadable(std::string("its fat binary cannot be read: ") + why);
}

template <class T>
T field(std::string_view bytes, size_t at) {
  if (at + sizeof(T) > bytes.size()) refuse_fatbin("it ends too soon");
  T value;
  std::memcpy(&value, &bytes[at], sizeof value);
  return value;
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

struct Entry {
  std::string_view header;
  std::string_view payload;

  [[nodiscard]] int architecture() const { return field<int32_t>(header, 28); }
  [[nodiscard]] bool has(uint64_t flags) const {
    return (field<uint64_t>(header, 40) & flags) != 0;
  }
  [[nodiscard]] std::pair<int, bool> merit() const { return {architecture(), has(kSpecific)}; }

  [[nodiscard]] std::string text() const {
    if (!has(kLz4 | kZstd)) return std::string(payload);
    const std::string_view packed = payload.substr(0, field<uint32_t>(header, 16));
    const auto bytes = field<uint64_t>(header, 56);
    if (bytes > kMaxTextBytes || packed.size() > kMaxTextBytes)
      throw Unreadable(fmt::format("the PTX has over {} MiB", kMaxTextBytes >> 20));
    std::string plain(bytes, '\0');
    const size_t written =
        has(kZstd) ? ZSTD_decompress(plain.data(), bytes, packed.data(), packed.size())
                   : LZ4_decompress_safe(packed.data(), plain.data(),
                                         static_cast<int>(packed.size()), static_cast<int>(bytes));
    if (written != bytes) refuse_fatbin("its PTX does not decompress");
    return plain;
  }
};

std::vector<Entry> texts_in(std::string_view entries) {
  std::vector<Entry> texts;
  while (!entries.empty()) {
    const size_t header = field<uint32_t>(entries, 4);
    const size_t payload = field<uint64_t>(entries, 8);
    if (header < kLeastEntryHeader || header > entries.size() || payload > entries.size() - header)
      refuse_fatbin("an entry runs past its end");
    if (field<uint16_t>(entries, 0) == kPtxKind)
      texts.push_back({entries.substr(0, header), entries.substr(header, payload)});
    entries.remove_prefix(header + payload);
  }
  return texts;
}

}  // namespace

size_t fatbin_bytes(std::span<const std::byte, 16> header) {
  if (field<uint32_t>(as_text(header), 0) != kMagic) refuse_fatbin("it starts with other bytes");
  return header.size() + field<uint64_t>(as_text(header), 8);
}

EmbeddedText text_in_fatbin(std::span<const std::byte> fatbin, int architecture) {
  if (fatbin.size() < 16 || fatbin_bytes(fatbin.first<16>()) > fatbin.size())
    refuse_fatbin("it ends too soon");
  const Entry* best = nullptr;
  std::set<std::string> others;
  const std::vector<Entry> texts =
      texts_in(as_text(fatbin).substr(16, fatbin_bytes(fatbin.first<16>()) - 16));
  for (const Entry& entry : texts) {
    const int own = entry.architecture();
    if (entry.has(kSpecific) ? own != architecture : own > architecture) {
      others.insert(fmt::format("sm_{}{}", own, entry.has(kSpecific) ? "a" : ""));
    } else if (best == nullptr || entry.merit() > best->merit()) {
      best = &entry;
    }
  }
  if (best == nullptr) {
    throw Unreadable(fmt::format(
        "it has no PTX for sm_{0}{1}{2}. Build it with nvcc -arch=sm_{0}{3}, with no -rdc, and in "
        "CMake with no -real",
        architecture, others.empty() ? "" : ", only for ", fmt::join(others, ", "),
        architecture == 90 ? "a" : ""));
  }
  std::string text = best->text();
  text.resize(std::min(text.find('\0'), text.size()));
  return {std::move(text), best->architecture(),
          best->header.find("--fmad false") == std::string_view::npos};
}

}  // namespace fp8check::emulator::ptx
