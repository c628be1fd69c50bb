#include "support/support.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

namespace fp8check::harness {

void report_finding(std::string_view what) {
  fmt::print(stderr, "\nFinding: {}\n", what);
  std::abort();
}

std::filesystem::path as_file(std::string_view contents) {
  static const int file = memfd_create("input", MFD_CLOEXEC);
  if (ftruncate(file, 0) != 0 ||
      pwrite(file, contents.data(), contents.size(), 0) != std::ssize(contents)) {
    throw std::system_error(errno, std::generic_category(), "cannot keep the input in a file");
  }
  return fmt::format("/proc/self/fd/{}", file);
}

}  // namespace fp8check::harness
