// What the fuzz targets share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>

extern "C" {
/// Each target defines it. It returns -1 for an input that is not worth keeping.
int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
/// libFuzzer's own mutations, for a custom mutator. Absent where a corpus is only replayed.
[[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
}

namespace fp8check::harness {

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Prints a finding and aborts, which has libFuzzer save the input.
[[noreturn]] void report_finding(std::string_view what);

inline void expect(bool holds, std::string_view what) {
  if (!holds) report_finding(what);
}

/// A file in memory with these contents, until the next call.
std::filesystem::path as_file(std::string_view contents);

}  // namespace fp8check::harness
