#include "engine/fuzzer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "model/mutate.h"

namespace fp8check::harness {
namespace {

constexpr int kMutatedPercent = 75;
/// A narrow domain turns most mutations away.
constexpr int kMutationTries = 200;
/// Offsets past 2^31 are for the default plan, where a domain can decline them.
constexpr int64_t kMaxFuzzedStride = 1 << 16;

/// Such as "12, 30-34". A range runs over lines that have no code.
std::vector<std::string> unreached_ranges(const std::map<int, bool>& lines) {
  std::vector<std::string> ranges;
  const auto is_reached = [](const auto& line) { return line.second; };
  for (auto first = lines.begin();
       (first = std::find_if_not(first, lines.end(), is_reached)) != lines.end();) {
    const auto end = std::find_if(first, lines.end(), is_reached);
    const int last = std::prev(end)->first;
    ranges.push_back(last == first->first ? std::to_string(last)
                                          : fmt::format("{}-{}", first->first, last));
    first = end;
  }
  return ranges;
}

}  // namespace

bool Fuzzer::suits(const Subject& subject, const Case& c) const {
  const auto is_far = [](const Case::Setting& setting) {
    return setting.key->is_stride() && setting.value.front() > kMaxFuzzedStride;
  };
  return !objection_to(c) && work_of(c) <= max_work_ && subject.terms_broken_by(c).empty() &&
         std::ranges::none_of(c.settings(), is_far);
}

std::optional<Job> Fuzzer::vary(std::optional<Job> generated) {
  if (!generated) return generated;
  Job& job = *generated;
  job.keep.coverage = true;
  const std::vector<Case>& corpus = by_kernel_[job.subject->name].corpus;
  if (corpus.empty() || !random_.percent(kMutatedPercent)) return generated;
  const Case& parent = random_.pick(corpus);
  for (int tries = 0; tries < kMutationTries; ++tries) {
    Case c = mutate(parent, random_);
    if (objection_to(c)) drop_short_lds(c);
    if (c == parent || !suits(*job.subject, c)) continue;
    job.spec = std::move(c);
    break;
  }
  return generated;
}

void Fuzzer::learn(const Finished& finished) {
  const Subject& subject = *finished.job.subject;
  const emulator::Coverage& of_case = finished.outcome.coverage;
  auto& [coverage, corpus] = by_kernel_[subject.name];
  const size_t known = coverage.branches.size();
  coverage.branches.insert(of_case.branches.begin(), of_case.branches.end());
  for (const auto& [file, lines] : of_case.lines) {
    for (const auto& [line, is_reached] : lines) coverage.lines[file][line] |= is_reached;
  }
  if (coverage.branches.size() > known && finished.outcome.verdict != Verdict::wrong &&
      suits(subject, finished.job.spec)) {
    corpus.push_back(finished.job.spec);
  }
}

std::string Fuzzer::describe() const {
  std::string text;
  for (const auto& [name, progress] : by_kernel_) {
    size_t all = 0;
    size_t reached = 0;
    std::string unreached;
    for (const auto& [file, lines] : progress.coverage.lines) {
      all += lines.size();
      reached += std::ranges::count_if(lines, [](const auto& line) { return line.second; });
      if (const std::vector<std::string> ranges = unreached_ranges(lines); !ranges.empty())
        unreached +=
            fmt::format("  not reached in {}: {}\n", printable(file), fmt::join(ranges, ", "));
    }
    text += all == 0 ? fmt::format("{} launched no PTX\n", name)
                     : fmt::format("{} reached {} of {} lines; {} cases took a new branch\n{}",
                                   name, reached, all, progress.corpus.size(), unreached);
  }
  return text;
}

}  // namespace fp8check::harness
