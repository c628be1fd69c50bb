// Faulty variants of our kernels. harness/planted/faults.py defines them.
#pragma once

#include <span>

#include "model/subject.h"
#include "planted/planted.h"

namespace fp8check::harness {

using PlantedFault = planted::Fault;

std::span<const PlantedFault> planted_faults();

/// The FAULT that names the patched copy of a kernel with no fault switched on.
inline constexpr std::string_view kNothingPlanted = "nothing";

/// The subject named KERNEL+FAULT, or null if the name has another form. Throws InputError if
/// there is no such kernel or fault.
const Subject* find_planted_subject(std::string_view name);

}  // namespace fp8check::harness
