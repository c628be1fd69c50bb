#include "report/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "record/replay_line.h"
#include "record/standing.h"
#include "report/speed.h"

namespace fp8check::harness {
namespace {

using Example = Changes::Example;

/// Every kind of change, in the order that they are shown.
std::vector<Changes> kinds_under(const ComparePolicy& policy) {
  std::vector<Changes> kinds{{"incomplete", "incomplete", true},
                             {"disjoint", "nothing in common", true},
                             {"failure", "new failures", true},
                             {"drift", "bit drift", true},
                             {"refused", "became refused", true},
                             {"missing", "missing", true},
                             {"slower", "slower", true},
                             {"unexpected", "unexpected passes", policy.strict},
                             {"noisy", "too noisy to tell"},
                             {"foreign", "other bits on another machine"},
                             {"still", "still failing"},
                             {"known", "known failures"},
                             {"unmatched", "known failures that match no case"},
                             {"fixed", "fixed"},
                             {"faster", "faster"}};
  for (Changes& kind : kinds) {
    if (!kind.is_regression || std::ranges::count(policy.allowed, kind.key) == 0) continue;
    kind.is_regression = false;
    kind.heading += " (allowed)";
  }
  return kinds;
}

int severity_of(const Entry& entry) {
  if (entry.failed()) return entry.judgement.verdict == Verdict::wrong ? 3 : 2;
  return entry.judgement.verdict == Verdict::refused ? 0 : 1;
}

/// Finds a record's case by another record's.
class CaseIndex {
 public:
  /// A case, and the kind of device that it ran on if that is not its record's.
  struct Key {
    Key(const Record& record, const Entry& of)
        : entry(&of),
          other_device(record.parts.at(of.part).machine ? &record.machine_for(of) : nullptr) {}

    const Entry* entry;
    const Machine* other_device;
  };

  explicit CaseIndex(const Record& record) : worst_(record.cases.size()) {
    for (const Entry& entry : record.cases) {
      const Key key(record, entry);
      const auto [place, is_new] = worst_.insert(key);
      if (is_new) continue;
      repeated_.insert({*place, key});
      if (severity_of(*place->entry) >= severity_of(entry)) continue;
      worst_.erase(place);
      worst_.insert(key);
    }
  }

  /// Of several that are alike, the worst.
  [[nodiscard]] const Entry* find(const Key& key) const {
    const auto place = worst_.find(key);
    return place == worst_.end() ? nullptr : place->entry;
  }

  /// Whether several are alike, as two kernels of one name make them, and one has this result.
  [[nodiscard]] bool repeats_with_result_of(const Key& key) const {
    return repeated_.contains(key);
  }

 private:
  struct Alike {
    size_t operator()(const Key& key) const {
      const std::hash<std::string> hash;
      return hash(key.entry->line) + 31 * hash(key.entry->kernel);
    }
    bool operator()(const Key& a, const Key& b) const {
      const auto device = [](const Key& key) {
        return key.other_device != nullptr ? key.other_device->kind() : "";
      };
      return a.entry->line == b.entry->line && a.entry->kernel == b.entry->kernel &&
             a.entry->sanitizer == b.entry->sanitizer && device(a) == device(b);
    }
  };
  struct AlikeInResult {
    size_t operator()(const Key& key) const { return Alike()(key) ^ key.entry->digest; }
    bool operator()(const Key& a, const Key& b) const {
      return Alike()(a, b) && a.entry->digest == b.entry->digest &&
             a.entry->judgement.verdict == b.entry->judgement.verdict;
    }
  };

  std::unordered_set<Key, Alike, Alike> worst_;
  std::unordered_set<Key, AlikeInResult, AlikeInResult> repeated_;
};

/// Whether each holds just one shard, and the same, as when each job of an array compares its own.
bool are_the_same_shard(const Record& base, const Record& next) {
  return base.parts.size() == 1 && next.parts.size() == 1 && next.parts[0].shards.size() == 1 &&
         next.parts[0].shards[0].count > 1 && base.parts[0].shards == next.parts[0].shards;
}

std::string title_in(const Record& record, const Entry& entry) {
  return entry.title() + record.on_other_device(entry);
}

std::string first_line(const std::string& text) {
  const std::string line = text.substr(0, text.find('\n'));
  return line.ends_with(':') ? line.substr(0, line.size() - 1) : line;
}

std::string in_percent(const SpeedChange& change) {
  return fmt::format("time {:+.1f}% +/- {:.1f}%", 100 * change.slowdown, 100 * change.noise);
}

class Comparer {
 public:
  Comparer(const Record& base, const Record& next, const KnownFailures& known,
           const ComparePolicy& policy)
      : base_(base), next_(next), known_(known), policy_(policy) {
    result_.changes = kinds_under(policy);
  }

  Comparison run() && {
    compare_settings();
    compare_cases();
    compare_benchmarks();
    require_something_in_common();
    const Standing standing = standing_of(next_, known_, scope());
    require_evidence(standing);
    for (const std::string& line : standing.stale.passing)
      add("unexpected", [&] { return Example{line, "take it off the list of known failures"}; });
    for (const std::string& line : standing.stale.unmatched)
      add("unmatched", [&] { return Example{line}; });

    std::erase_if(result_.changes, [](const Changes& kind) { return kind.count == 0; });
    std::stable_partition(result_.changes.begin(), result_.changes.end(),
                          [](const Changes& kind) { return kind.is_regression; });
    return std::move(result_);
  }

 private:
  /// There may be a million, so an example is worded only if it will be shown.
  template <class Describe>
  void add(std::string_view key, Describe describe) {
    Changes& kind = *std::ranges::find(result_.changes, key, &Changes::key);
    if (static_cast<size_t>(kind.count++) < Changes::kMaxExamples)
      kind.examples.push_back(describe());
  }

  [[nodiscard]] Scope scope() const {
    return are_the_same_shard(base_, next_) ? Scope::own_shards : Scope::whole_run;
  }

  void require_evidence(const Standing& standing) {
    const bool allows_refused = std::ranges::count(policy_.allowed, "refused") > 0;
    for (const Shortfall& shortfall : standing.shortfalls) {
      if (allows_refused && shortfall.kind == Shortfall::Kind::refusals) continue;
      add("incomplete", [&] { return Example{"the new record", shortfall.text}; });
    }
  }

  void require_something_in_common() {
    const bool are_runs = !base_.parts.empty() && !next_.parts.empty();
    if (are_runs ? checked_in_both_ : result_.common_benchmarks > 0) return;
    add("disjoint", [&] {
      return are_runs ? Example{"no case was checked in both records",
                                "both runs need the same kernels and --seed"}
                      : Example{"no benchmark is in both records"};
    });
  }

  void compare_settings() {
    // An older record may not say, which is no difference.
    const auto check = [&](std::string_view what, const std::string& was, const std::string& is) {
      if (was == is || was.empty() || is.empty()) return false;
      result_.warnings.push_back(fmt::format("{}: {}, then {}", what, was, is));
      return true;
    };
    const auto model = [](const Machine& m) {
      return m.is_known() ? fmt::format("{} (sm_{})", m.name, m.architecture) : "";
    };
    const auto size = [](const Machine& m) {
      return m.multiprocessors > 0 ? fmt::format("{} multiprocessors", m.multiprocessors) : "";
    };
    const auto seed = [](const Record& record) {
      const auto part = std::ranges::find_if(record.parts, [](const Part& p) { return !!p.seed; });
      return part == record.parts.end() ? "" : std::to_string(part->seed.value_or(0));
    };
    const Machine& was = base_.machine;
    const Machine& is = next_.machine;
    machines_differ_ = check("the machines differ", model(was), model(is)) ||
                       check("the machines differ", size(was), size(is));
    if (!check("the drivers differ", was.driver_version, is.driver_version))
      check("the drivers differ", was.driver, is.driver);
    check("the toolkits differ", base_.toolkit, next_.toolkit);
    check("the versions of cuBLASLt differ", base_.cublaslt, next_.cublaslt);
    check("the seeds differ, and so do the cases", seed(base_), seed(next_));
    if (const auto found = shortfalls_of(base_, scope()); !found.empty())
      result_.warnings.push_back("the base record is incomplete: " + found.front().text);
    if (scope() == Scope::own_shards)
      result_.warnings.push_back("only one shard is compared: " + describe(next_.parts.front()));
  }

  void compare_cases() {
    const CaseIndex in_base(base_);
    const CaseIndex in_next(next_);
    for (const Entry& is : next_.cases) {
      const CaseIndex::Key key(next_, is);
      const Entry* const was = in_base.find(key);
      checked_in_both_ |= was != nullptr && severity_of(*was) > 0 && severity_of(is) > 0;
      ++(was != nullptr ? result_.common_cases : result_.added_cases);
      if (is.failed()) {
        compare_failure(was, is);
      } else if (was != nullptr && !in_next.find(key)->failed() &&
                 (was->failed() || !in_base.repeats_with_result_of(key))) {
        compare_pass(*was, is);
      }
    }
    for (const Entry& was : base_.cases) {
      if (severity_of(was) > 0 && in_next.find({base_, was}) == nullptr)
        add("missing", [&] { return Example{title_in(base_, was)}; });
    }
  }

  void compare_failure(const Entry* was, const Entry& is) {
    const auto title = [&] { return Example{title_in(next_, is)}; };
    if (known_.covers(is)) return add("known", title);
    if (was != nullptr && severity_of(*was) >= severity_of(is)) return add("still", title);
    add("failure", [&] {
      const Judgement& now = is.judgement;
      return Example{
          title_in(next_, is),
          fmt::format("{}, now {}: {}{}{}",
                      was != nullptr ? name_of(was->judgement.verdict) : "not in the base",
                      is.outcome(), first_line(now.detail), now.diagnosis.empty() ? "" : "; ",
                      now.diagnosis),
          replay_line(next_, is)};
    });
  }

  void compare_pass(const Entry& was, const Entry& is) {
    const std::string& before = was.judgement.arithmetic;
    const std::string& after = is.judgement.arithmetic;
    if (is.judgement.verdict == Verdict::refused) {
      if (was.judgement.verdict != Verdict::refused)
        add("refused", [&] {
          return Example{title_in(next_, is), first_line(is.judgement.detail)};
        });
    } else if (was.failed() && was.judgement.verdict != is.judgement.verdict) {
      add("fixed", [&] { return Example{title_in(next_, is)}; });
    } else if (was.digest != is.digest && was.digest != 0 && is.digest != 0) {
      // Another GPU may well have another instruction, or split K another way.
      add(machines_differ_ && before != after ? "foreign" : "drift", [&] {
        return Example{title_in(next_, is),
                       before != after && !before.empty() && !after.empty()
                           ? before + ", now " + after
                           : fmt::format("digest {:016x}, now {:016x}", was.digest, is.digest)};
      });
    }
  }

  void compare_benchmarks() {
    const auto title = [](const Timed& benchmark) {
      return benchmark.suite + ": " + benchmark.line;
    };
    std::map<std::string, const Timed*> in_base;
    std::unordered_set<std::string> in_next;
    for (const Timed& benchmark : base_.results) in_base.emplace(title(benchmark), &benchmark);
    for (const Timed& is : next_.results) {
      const std::string& name = *in_next.insert(title(is)).first;
      const Timed* const was = in_base.contains(name) ? in_base[name] : nullptr;
      if (was != nullptr) ++result_.common_benchmarks;
      if (is.failed()) {
        add(was != nullptr && was->failed() ? "still" : "failure", [&] {
          return Example{name, "a result is wrong, so it was not timed"};
        });
      } else if (was != nullptr && was->failed()) {
        add(is.ratio > 0 ? "fixed" : "refused", [&] { return Example{name}; });
      } else if (was != nullptr && was->ratio > 0) {
        is.ratio > 0 ? compare_times(name, *was, is) : add("refused", [&] {
          return Example{name, "it was not timed"};
        });
      }
    }
    for (const Timed& was : base_.results) {
      if (was.ratio > 0 && !in_next.contains(title(was)))
        add("missing", [&] { return Example{title(was)}; });
    }
    for (const auto& [suite, changes] : suites_) {
      const SpeedChange mean = mean_of(changes);
      if (changes.size() == 1 || mean.pace(policy_.slowdown) != Pace::slower) continue;
      add("slower", [&, &name = suite] { return Example{name + ": the mean", in_percent(mean)}; });
    }
  }

  void compare_times(const std::string& name, const Timed& was, const Timed& is) {
    const SpeedChange change = change_between(was, is);
    const Pace pace = change.pace(policy_.slowdown);
    const bool excused =
        pace == Pace::slower && !machines_differ_ && is_the_peers_doing(was, is, policy_.slowdown);
    if (!excused) suites_[is.suite].push_back(change);
    if (pace == Pace::same) return;
    const bool unsure = excused || pace == Pace::too_noisy;
    add(unsure                 ? "noisy"
        : pace == Pace::slower ? "slower"
                               : "faster",
        [&] {
          return Example{name, fmt::format("ratio {:.3f}, now {:.3f}; {}", was.ratio, is.ratio,
                                           excused ? "but it is the peer whose time changed"
                                                   : in_percent(change))};
        });
  }

  const Record& base_;
  const Record& next_;
  const KnownFailures& known_;
  const ComparePolicy& policy_;
  Comparison result_;
  bool machines_differ_ = false;
  bool checked_in_both_ = false;
  std::map<std::string, std::vector<SpeedChange>> suites_;
};

}  // namespace

Comparison compare(const Record& base, const Record& next, const KnownFailures& known,
                   const ComparePolicy& policy) {
  return Comparer(base, next, known, policy).run();
}

}  // namespace fp8check::harness
