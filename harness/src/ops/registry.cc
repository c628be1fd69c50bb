#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"
#include "cli/selftest/planted.h"
#include "model/subject.h"

namespace fp8check::harness {

const std::vector<Subject>& all_subjects() {
  static const std::vector<Subject> subjects{portable_gemm_subject(),   hopper_gemm_subject(),
                                             quantize_subject(),        amax_subject(),
                                             fused_gemm_subject(),      linear_forward_subject(),
                                             linear_backward_subject(), cublaslt_subject()};
  return subjects;
}

const Subject& find_subject(std::string_view name) {
  std::vector<std::string> names;
  for (const Subject& subject : all_subjects()) {
    if (subject.name == name) return subject;
    names.push_back(subject.name);
  }
  if (const Subject* const planted = find_planted_subject(name)) return *planted;
  throw InputError(
      fmt::format("there is no kernel {}; there are {}", in_quotes(name), fmt::join(names, ", ")));
}

}  // namespace fp8check::harness
