// The one path for every check: a case, a subject and a device give an outcome.
#pragma once

#include <filesystem>

#include "model/subject.h"

namespace fp8check::harness {

/// Resets the trial's outputs, launches, waits, and checks guards and inputs. If all is well so far
/// the verdict is exact, and the outputs have been collected but not yet judged.
Outcome execute(Trial& trial, const Launch& launch);

Outcome check(const Subject& subject, Trial& trial);

/// If `save_as` is not empty, a GEMM that comes out wrong or bounded is saved there.
Outcome check(const Subject& subject, const Case& c, Device& device,
              const std::filesystem::path& save_as = {});

}  // namespace fp8check::harness
