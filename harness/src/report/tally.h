// What a run has reached and found, counted for each kernel.
#pragma once

#include <map>

#include "engine/configs.h"
#include "model/classes.h"
#include "record/record.h"

namespace fp8check::harness {

class Tally {
 public:
  using Count = ClassCount;

  /// What a case with `values=revealing` showed.
  struct Probe {
    std::string description;
    std::string arithmetic;  ///< Empty if none fits.
  };

  struct Kernel {
    const Subject* subject;
    std::array<int64_t, kVerdicts.size()> verdicts = {};
    /// The classes, then the paths. A refused case reaches neither.
    std::vector<Count> coverage = {};
    std::map<std::string, int64_t> arithmetics = {};
    /// For each kind of refusal, the first of its messages, and its count.
    std::map<std::string, std::pair<std::string, int64_t>> refusals = {};
    std::vector<Probe> probes = {};
    std::vector<CaseClass> classes = {};
    double seconds = 0;
    ConfigCoverage configs = {};
  };

  explicit Tally(const std::vector<const Subject*>& subjects, const DeviceInfo& device = {});

  void add(const Subject& subject, const Case& c, const Outcome& outcome, double seconds = 0);

  [[nodiscard]] const std::vector<Kernel>& kernels() const { return kernels_; }
  [[nodiscard]] int64_t count(Verdict verdict) const;
  [[nodiscard]] int64_t cases() const;

  [[nodiscard]] std::string describe_coverage() const;
  /// The last lines of that: the classes and paths that no case reached. Empty if there are none.
  [[nodiscard]] std::string describe_unreached() const;
  /// The same, in one line for each kernel.
  [[nodiscard]] std::string summarize_unreached() const;
  [[nodiscard]] std::string describe_verdicts() const;

 private:
  std::vector<Kernel> kernels_;
};

}  // namespace fp8check::harness
