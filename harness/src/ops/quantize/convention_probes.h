// Finds the one Convention of a quantize or amax kernel by probes, and holds it to that.
#pragma once

#include <deque>

#include "model/domain.h"
#include "ops/quantize/judge.h"

namespace fp8check::harness {

/// The cases that a run starts with. The first, `values=revealing`, also answers for the probes
/// that the judge runs, so that a fault or a habit which only they show is not lost.
std::vector<Case> first_quantize_cases(const Domain& domain);

class ConventionJudge {
 public:
  /// `declared` is the name of a Convention, or empty.
  ConventionJudge(std::shared_ptr<const Domain> domain, const std::string& declared);

  /// The first result runs the probes, for all types and kinds of scale. They depend on the domain
  /// alone, so each process of a run, and a replay, finds the same convention.
  Outcome operator()(const CallResult& result, const Rerun& rerun);

  struct Probe {
    Case spec;
    Matrices inputs;
    Matrices outputs = {};
    bool has_own_inputs = false;  ///< They are not those that `spec` stands for.

    [[nodiscard]] CallResult result() const;
  };

 private:
  /// Returns the outcome of a probe after which the device is of no use.
  std::optional<Outcome> run_probes(const Rerun& rerun);
  [[nodiscard]] Judgement judge(const CallResult& result);
  /// A convention that explains this result and all the probes of its kind.
  [[nodiscard]] std::optional<Convention> convention_of_its_kind(const CallResult& result);
  /// The first of the worst judgements, with the warnings of all.
  [[nodiscard]] Outcome with_the_probes(const CallResult& result);

  std::shared_ptr<const Domain> domain_;
  QuantizerRules rules_;
  bool has_probed_ = false;
  bool explains_the_probes_ = true;
  std::deque<Probe> probes_;
  std::map<std::string, Fit> fits_by_kind_;
};

}  // namespace fp8check::harness
