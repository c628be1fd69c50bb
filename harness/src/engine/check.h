// The one path for every check: a case, a subject and a device give an outcome.
#pragma once

#include <filesystem>

#include "engine/trial.h"

namespace fp8check::harness {

/// What to keep of a call, beside its outcome.
struct Keep {
  /// A result file here, if it is wrong or bounded and its operation has such files.
  std::filesystem::path failure_as = {};
  bool outputs = false;  ///< In the outcome.
  /// If not, only crashes and guards can fail it, and the judge runs no probes that might.
  bool judgement = true;
  bool coverage = false;  ///< In the outcome.
};

Outcome check(const Subject& subject, Trial& trial, const Keep& keep = {});

/// A case that comes out bounded, or is exact only in some order, is tried on exact sums too.
Outcome check(const Subject& subject, const Case& c, Device& device, const Keep& keep = {});

}  // namespace fp8check::harness
