// Finds the Convention of a quantize or amax kernel by probes, and holds it to that.
#pragma once

#include <map>

#include "model/domain.h"
#include "model/subject.h"
#include "ops/quantize/quantize.h"

namespace fp8check::harness {

class ConventionJudge {
 public:
  static constexpr int64_t kProbeRows = 16;
  static constexpr int64_t kProbeCols = 256;

  /// `declared` is the name of a Convention, or empty.
  ConventionJudge(std::shared_ptr<const Limits> limits, const std::string& declared);

  /// The first trial of each kind runs the probes for it.
  Outcome operator()(const Subject& subject, Trial& trial);

 private:
  using Conventions = std::vector<reference::Convention>;

  /// Leaves those that fit the probes best. A probe that goes wrong in another way ends it.
  Outcome probe(const Subject& subject, const Case& kind, Device& device,
                Conventions& fitting) const;

  std::shared_ptr<const Limits> limits_;
  Conventions declared_;
  /// Probes cannot part conventions that differ on a rare input alone, so all that fit are kept.
  std::map<std::string, Conventions> fitting_;
};

}  // namespace fp8check::harness
