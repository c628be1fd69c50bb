// The coverage classes of a subject, which come from its keys.
#pragma once

#include "model/subject.h"

namespace fp8check::harness {

std::vector<CaseClass> classes_for(const Subject& subject);

}  // namespace fp8check::harness
