// Findings that are known to be false. A line is: CASE PATTERN | GLOB OF THE FINDING | REASON.
#pragma once

#include <filesystem>

#include "record/case_pattern.h"

namespace fp8check::harness {

class Suppressions {
 public:
  Suppressions() = default;
  /// An empty path gives none. Throws InputError, naming the first line at fault.
  explicit Suppressions(const std::filesystem::path& path);

  [[nodiscard]] bool concern(const Entry& entry) const;
  [[nodiscard]] bool cover(const Entry& entry, const Finding& finding) const;

 private:
  struct Line {
    CasePattern cases;
    std::string finding;
  };

  std::vector<Line> lines_;
};

}  // namespace fp8check::harness
