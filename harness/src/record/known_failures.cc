#include "record/known_failures.h"

#include "base/errors.h"
#include "base/lines.h"

namespace fp8check::harness {
namespace {

/// Each of these is tried on every case. The other lines are looked up.
constexpr size_t kMaxOpenLines = 1000;

}  // namespace

KnownFailures::KnownFailures(const std::filesystem::path& path) {
  if (path.empty()) return;
  for_each_line(path, [&](std::string_view line) {
    const CasePattern& pattern = lines_.emplace_back(line);
    if (pattern.is_open()) {
      open_.push_back(lines_.size() - 1);
    } else {
      by_identity_.emplace(pattern.words().identity(), lines_.size() - 1);
    }
    if (open_.size() > kMaxOpenLines) throw InputError("at most 1000 lines may end with *");
  });
}

std::vector<size_t> KnownFailures::lines_for(const Entry& entry) const {
  if (lines_.empty()) return {};
  const CaseWords words = CaseWords::of(entry);
  std::vector<size_t> found = open_;
  for (auto [same, end] = by_identity_.equal_range(words.identity()); same != end; ++same)
    found.push_back(same->second);
  std::erase_if(found, [&](size_t line) { return !lines_[line].matches(words); });
  return found;
}

KnownFailures::Stale KnownFailures::stale_in(const Record& record) const {
  enum class Seen : uint8_t { never, passing, failing };
  std::vector<Seen> seen(lines_.size());
  for (const Entry& entry : record.cases) {
    if (entry.judgement.verdict == Verdict::refused) continue;
    for (const size_t line : lines_for(entry))
      seen[line] = std::max(seen[line], entry.is_off() ? Seen::failing : Seen::passing);
  }
  Stale stale;
  for (size_t line = 0; line < lines_.size(); ++line) {
    if (seen[line] == Seen::failing) continue;
    (seen[line] == Seen::passing ? stale.passing : stale.unmatched).push_back(lines_[line].text());
  }
  return stale;
}

}  // namespace fp8check::harness
