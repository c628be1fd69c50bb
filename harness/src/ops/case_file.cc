#include "ops/case_file.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "base/lines.h"

namespace fp8check::harness {

std::vector<Case> read_case_file(const std::filesystem::path& path) {
  std::vector<Case> cases;
  for_each_line(path, [&](std::string_view line) { cases.push_back(parse_case(line)); });
  if (cases.empty()) throw InputError(fmt::format("{} holds no cases", path.string()));
  return cases;
}

std::vector<Case> read_cases(const std::string& argument) {
  std::error_code error;
  const bool looks_like_a_path =
      argument.find('=') == std::string::npos && argument.find_first_of("./") != std::string::npos;
  if (looks_like_a_path || std::filesystem::exists(argument, error))
    return read_case_file(argument);
  return {parse_case(content_of(argument))};
}

}  // namespace fp8check::harness
