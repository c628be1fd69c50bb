// Apart from registry.cc, so that a library which checks only other people's kernels does not carry
// ours.
#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"
#include "library/kernel_library.h"
#include "ops/registry.h"

namespace fp8check::harness {

const kernels::KernelLibrary& built_in_kernels([[maybe_unused]] bool on_gpu) {
#if FP8CHECK_HAS_CUDA
  if (on_gpu) return kernels::libraries::cuda::kernel_library();
#endif
  return kernels::libraries::emulated::kernel_library();
}

const std::vector<Subject>& all_subjects() {
  static const std::vector<Subject> subjects = make_subjects(built_in_kernels);
  return subjects;
}

const Subject& find_subject(std::string_view name) {
  std::vector<std::string> names;
  for (const Subject& subject : all_subjects()) {
    if (subject.name == name) return subject;
    names.push_back(subject.name);
  }
  throw InputError(
      fmt::format("there is no kernel {}; there are {}", in_quotes(name), fmt::join(names, ", ")));
}

}  // namespace fp8check::harness
