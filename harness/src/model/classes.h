// Classes of cases. A run counts its cases in each, to show what it reached and what it did not.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/generate.h"

namespace fp8check::harness {

struct CaseClass {
  std::string group;
  std::string name;
  std::function<bool(const Case&)> holds;
};

std::vector<CaseClass> classes_for(const Domain& domain);

}  // namespace fp8check::harness
