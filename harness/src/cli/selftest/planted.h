// Subjects over faulty variants of our kernels, which harness/planted/faults.py defines.
#pragma once

#include "model/subject.h"
#include "planted/planted.h"

namespace fp8check::harness {

/// One of ours, or KERNEL+FAULT. The FAULT `nothing` names the patched copy with no fault on.
/// Throws InputError if there is no such kernel or fault.
const Subject& find_subject_or_planted(std::string_view name);

/// The subject with this fault switched on, and the one with none.
const Subject& faulty_subject(const planted::Fault& fault);
const Subject& control_subject(const planted::Fault& fault);

/// From now on, the emulator runs the patched kernels of this library, which nvcc built.
void plant_in_ptx(const std::string& path);

}  // namespace fp8check::harness
