// The configurations of a kernel that shows only as it runs how many it has, as an autotuned one.
#pragma once

#include <set>

#include "engine/executor.h"

namespace fp8check::harness {

inline constexpr KeyName<int64_t> kConfig{"config"};
inline constexpr int64_t kMaxConfigs = 4096;

/// A number that is never drawn, for such a subject until it has been surveyed.
KeyPtr config_key();

struct Survey {
  /// It says whether it compiles, and its key `config` is a choice among those that were found.
  Subject subject;
  std::vector<Finished> ran = {};  ///< Only the last may be wrong.
};

/// Runs the subject's probes until it takes one. A subject with no such key is left as it is.
Survey survey(const Subject& subject, Executor& executor);

/// Which configurations the cases of a run reached.
class ConfigCoverage {
 public:
  void add(const Case& c, const Outcome& outcome);

  /// Cases for those that a plan missed. It cannot know of a kernel that only some calls launch.
  [[nodiscard]] std::vector<Case> missing_cases() const;
  /// How many were given cases, and refused them all.
  [[nodiscard]] int64_t count_refusing() const;
  /// A line for each kernel that has several.
  [[nodiscard]] std::string describe() const;

 private:
  struct Kernel {
    int64_t configs = 0;
    std::set<int64_t> asked;  ///< By cases that were taken.
    std::set<int64_t> only_refused;
    std::set<int64_t> used;
    std::vector<Case> telling_cases;  ///< The best first.
  };

  std::map<std::string, Kernel> kernels_;
};

}  // namespace fp8check::harness
