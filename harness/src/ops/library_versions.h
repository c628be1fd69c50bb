// For records: the versions of the libraries that peers come from.
#pragma once

#include <string>

namespace fp8check::harness {

/// Such as "12.8.4". It loads the library, and throws InputError if it cannot.
std::string cublaslt_version();

}  // namespace fp8check::harness
