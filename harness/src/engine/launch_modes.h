// The ways of running a kernel on a trial.
#pragma once

#include "engine/trial.h"

namespace fp8check::harness {

/// Resets the trial's outputs, launches, waits, and checks guards and inputs. If all is well so far
/// the verdict is exact, and the outputs have been collected but not yet judged.
Outcome execute(Trial& trial, const Launch& launch);

/// The same, in the case's LaunchMode. If repeated runs differ, the trial is left with the first
/// that did, and `first_run` with the outputs of the very first.
Outcome execute_in_its_mode(Trial& trial, const Prepared& prepared, Matrices& first_run);

Matrices copy_outputs(const Trial& trial);

/// Adds to `outcome` what only further runs can tell of the wrong bits that were last collected.
void diagnose_by_rerunning(Trial& trial, const Launch& launch, Outcome& outcome);

}  // namespace fp8check::harness
