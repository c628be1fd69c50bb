#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/text.h"

namespace fp8check::harness {

/// A directory that is removed with this object.
class Scratch {
 public:
  Scratch() {
    std::string pattern = std::filesystem::temp_directory_path() / "fp8check-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
    directory_ = pattern;
  }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(directory_, ignored);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] std::string path(const std::string& name = "") const { return directory_ / name; }

  [[nodiscard]] std::string file(const std::string& name, std::string_view contents) const {
    write_file(path(name), contents);
    return path(name);
  }

 private:
  std::filesystem::path directory_;
};

}  // namespace fp8check::harness
