// Faulty variants of our kernels.
#pragma once

#include "subjects/subject.h"

namespace fp8check::harness {

/// The subject named KERNEL+FAULT, or null.
inline const Subject* find_planted_subject(std::string_view /*name*/) { return nullptr; }

}  // namespace fp8check::harness
