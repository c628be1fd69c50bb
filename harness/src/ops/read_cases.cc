// Case lines of any operation, typed or in files.
#include <fmt/core.h>

#include "base/errors.h"
#include "base/lines.h"
#include "ops/registry.h"

namespace fp8check::harness {

Case parse_case(std::string_view line, std::span<const Subject> others) {
  return parse_case(line, [&](const std::string& operation, const std::string& kernel) {
    Case c(find_operation(operation));
    for (const Subject& subject : others) {
      const bool is_meant = kernel.empty() || kernel == subject.name;
      if (is_meant && subject.operation == &c.operation()) c.add_keys(subject.keys);
    }
    c.add_keys(keys_of_our_subjects(c.operation()));
    return c;
  });
}

std::vector<Case> read_case_file(const std::filesystem::path& path,
                                 std::span<const Subject> others) {
  std::vector<Case> cases;
  for_each_line(path, [&](std::string_view line) { cases.push_back(parse_case(line, others)); });
  if (cases.empty()) throw InputError(fmt::format("{} holds no cases", path.string()));
  return cases;
}

std::vector<Case> read_cases(const std::string& argument, std::span<const Subject> others) {
  std::error_code error;
  const bool looks_like_a_path =
      argument.find('=') == std::string::npos && argument.find_first_of("./") != std::string::npos;
  if (looks_like_a_path || std::filesystem::exists(argument, error))
    return read_case_file(argument, others);
  return {parse_case(content_of(argument), others)};
}

}  // namespace fp8check::harness
