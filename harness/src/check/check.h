// The one path for every check: a case, a subject and a device give an outcome.
#pragma once

#include <filesystem>

#include "subjects/subject.h"

namespace fp8check::harness {

struct Outcome : Judgement {
  std::vector<std::string> paths = {};  ///< Through the kernel.
  uint64_t digest = 0;                  ///< Of the outputs; 0 if there were none to read.
  bool device_lost = false;             ///< After a fault, a CUDA context is of no more use.
};

/// Resets the trial's outputs, launches, waits, and checks guards and inputs. If all is well so far
/// the verdict is exact, and the outputs have been collected but not yet judged.
Outcome execute(Trial& trial, const Launch& launch);

Outcome check(const Subject& subject, Trial& trial);

/// If `save_as` is not empty, a GEMM that comes out wrong or bounded is saved there.
Outcome check(const Subject& subject, const Case& c, Device& device,
              const std::filesystem::path& save_as = {});

}  // namespace fp8check::harness
