// Faulty variants of our kernels. property_tests/planted/faults.cmake defines them.
#pragma once

#include <span>

#include "model/subject.h"

namespace fp8check::harness {

struct PlantedFault {
  std::string_view name;
  std::string_view fault_class;
  std::string_view kernel;  ///< The subject that is tested for it.
  bool needs_gpu;
  bool is_stale;  ///< The source has changed, and it could not be planted.
};

std::span<const PlantedFault> planted_faults();

/// The FAULT that names the patched copy of a kernel with no fault switched on.
inline constexpr std::string_view kNothingPlanted = "nothing";

/// The subject named KERNEL+FAULT, or null if the name has another form. Throws InputError if
/// there is no such kernel or fault.
const Subject* find_planted_subject(std::string_view name);

}  // namespace fp8check::harness
