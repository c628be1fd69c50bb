// A file of the cases that are expected to fail, with a CasePattern on each line.
#pragma once

#include <filesystem>
#include <unordered_map>

#include "record/case_pattern.h"

namespace fp8check::harness {

class KnownFailures {
 public:
  /// Lines that excuse nothing in a record.
  struct Stale {
    std::vector<std::string> passing;    ///< Their cases ran, and none failed.
    std::vector<std::string> unmatched;  ///< None of their cases was checked.
  };

  KnownFailures() = default;
  /// An empty path gives none. Throws InputError, naming the first line at fault.
  explicit KnownFailures(const std::filesystem::path& path);

  [[nodiscard]] bool covers(const Entry& entry) const { return !lines_for(entry).empty(); }
  [[nodiscard]] Stale stale_in(const Record& record) const;

 private:
  [[nodiscard]] std::vector<size_t> lines_for(const Entry& entry) const;

  std::vector<CasePattern> lines_;
  std::unordered_multimap<std::string, size_t> by_identity_;
  std::vector<size_t> open_;
};

}  // namespace fp8check::harness
