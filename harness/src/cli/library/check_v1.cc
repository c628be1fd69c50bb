// The symbol that programs built with release 0.1 call. Their structs end sooner than ours.
#include <cstddef>

#include "fp8check/check.h"

namespace fp8check {

struct ReportV1 {
  std::string verdict;
  bool passed;
  std::string arithmetic;
  std::string failing_case;
  std::string diagnosis;
  int64_t exact;
  int64_t wrong;
  int64_t bounded;
  int64_t refused;
  std::string text;
};

ReportV1 check(const fp8check_kernel& old_kernel, const Options& old) {
  fp8check_kernel kernel;
  memcpy(static_cast<void*>(&kernel), &old_kernel, offsetof(fp8check_kernel, operation));
  const Report r =
      v2::check(kernel, {old.seed, old.cases, old.accept_bounded, old.replay, old.json, old.save});
  return {r.verdict, r.passed, r.arithmetic, r.failing_case, r.diagnosis,
          r.exact,   r.wrong,  r.bounded,    r.refused,      r.text};
}

}  // namespace fp8check
