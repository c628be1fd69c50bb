// Finds the Convention of a quantize or amax kernel by probes, and holds it to that.
#pragma once

#include "judge/conventions.h"
#include "ops/quantize/quantize.h"

namespace fp8check::harness {

class ConventionJudge {
 public:
  static constexpr int64_t kProbeRows = 16;
  static constexpr int64_t kProbeCols = 256;

  /// `declared` is the name of a Convention, or empty.
  ConventionJudge(std::shared_ptr<const Domain> domain, const std::string& declared);

  /// The first result of each kind runs the probes for it.
  Outcome operator()(const CallResult& result, const Rerun& rerun);

 private:
  /// Leaves those that fit the probes best. A probe that goes wrong in another way ends it.
  Outcome probe(const Case& kind, const Rerun& rerun, Conventions& fitting) const;

  std::shared_ptr<const Domain> domain_;
  Conventions declared_;
  /// Probes cannot part conventions that differ on a rare input alone, so all that fit are kept.
  std::map<std::string, Conventions> fitting_;
};

}  // namespace fp8check::harness
