#include "cli/sanitizer/suppressions.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/errors.h"
#include "base/lines.h"

namespace fp8check::harness {

Suppressions::Suppressions(const std::filesystem::path& path) {
  if (path.empty()) return;
  for_each_line(path, [&](std::string_view line) {
    std::array<std::string, 3> fields;
    for (std::string& field : fields) {
      const size_t bar = std::min(line.find('|'), line.size());
      field = content_of(line.substr(0, bar));
      line.remove_prefix(std::min(bar + 1, line.size()));
      if (field.empty()) throw InputError("a suppression is CASES | FINDING | REASON");
    }
    lines_.push_back({CasePattern(fields[0]), fields[1]});
  });
}

bool Suppressions::concern(const Entry& entry) const {
  const CaseWords words = CaseWords::of(entry);
  return std::ranges::any_of(lines_, [&](const Line& line) { return line.cases.matches(words); });
}

bool Suppressions::cover(const Entry& entry, const Finding& finding) const {
  std::string text = finding.message;
  for (const std::string& frame : finding.stack) text += " in " + frame;
  const CaseWords words = CaseWords::of(entry);
  return std::ranges::any_of(lines_, [&](const Line& line) {
    return line.cases.matches(words) &&
           fnmatch(line.finding.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
  });
}

}  // namespace fp8check::harness
