// The copy of the kernels that mutate.py makes, and the mutants in it.
#pragma once

#include <string>
#include <vector>

#include "library/kernel_library.h"

namespace fp8check::mutation {

struct Mutant {
  std::string name;  ///< FILE:LINE:COLUMN+LENGTH:CHANGE
  std::string kind;
  std::string line;  ///< With what changes <|marked|>.
};

struct Sample {
  int64_t seed;
  int64_t population;
  std::vector<Mutant> mutants;  ///< By their numbers.
};

Sample sample();

}  // namespace fp8check::mutation

namespace fp8check::kernels::libraries::mutated {
const KernelLibrary& kernel_library();
}
