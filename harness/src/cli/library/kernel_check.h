// A campaign on one kernel, driven from the caller's process, for tests in C++ and Python.
#pragma once

#include "engine/campaign.h"
#include "fp8check/check.h"

namespace fp8check::harness {

/// As `check`, but if the process dies meanwhile, it first names the case on standard error.
Outcome check_aloud(const Job& job, Device& device);

/// `campaign` says how a job is run and replayed. `first` are cases to start with, and `spent` is
/// the time that the caller has used already.
Report check_here(const Subject& subject, const DeviceInfo& device, const Options& options,
                  CampaignOptions campaign, const std::vector<Case>& first = {},
                  Seconds spent = {});

}  // namespace fp8check::harness
