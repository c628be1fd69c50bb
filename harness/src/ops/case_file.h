// A file of cases, one a line.
#pragma once

#include <filesystem>
#include <vector>

#include "model/case.h"

namespace fp8check::harness {

/// Throws InputError, naming the first line at fault.
std::vector<Case> read_case_file(const std::filesystem::path& path);

/// The cases of a command-line argument, which is either a file's name or itself a case.
std::vector<Case> read_cases(const std::string& argument);

}  // namespace fp8check::harness
