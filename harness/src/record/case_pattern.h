// A case line that picks out recorded cases. It is matched word by word, so its operation and its
// keys need not be ones that this program knows.
#pragma once

#include <map>
#include <string>

#include "record/record.h"

namespace fp8check::harness {

/// A case line in lower case, taken apart.
struct CaseWords {
  /// Throws InputError if `line` is not an operation followed by key=value pairs.
  static CaseWords typed(std::string_view line);
  static CaseWords of(const Entry& entry);

  /// The same for two lines that differ only in order, in defaults, and in kernel or sanitizer.
  [[nodiscard]] std::string identity() const;

  std::string operation;
  std::map<std::string, std::string> values;
};

/// Without a last word `*`, one case. With it, every case that has the values given, which may be
/// globs. Either way `kernel` and `sanitizer` are globs, and match anything if they are left out.
class CasePattern {
 public:
  /// Throws InputError.
  explicit CasePattern(std::string_view line);

  [[nodiscard]] bool matches(const CaseWords& words) const;
  [[nodiscard]] bool is_open() const { return open_; }
  [[nodiscard]] const CaseWords& words() const { return words_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  bool open_;
  CaseWords words_;
};

}  // namespace fp8check::harness
