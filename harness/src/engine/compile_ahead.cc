#include "engine/compile_ahead.h"

#include <omp.h>

#include <algorithm>
#include <deque>

namespace fp8check::harness {
namespace {

/// Most faults show in the first cases, which then need not wait for all the others to compile.
constexpr size_t kFirstWindow = 40;
constexpr size_t kLaterWindows = 4000;

}  // namespace

Jit compile_ahead(const std::vector<Case>& cases, const Subject& subject, Executor& executor) {
  if (cases.empty() || !subject.compile) return {};
  // Whatever goes wrong here goes wrong again in its case, which is where it is reported.
  return executor.run({.subject = &subject, .spec = cases.front(), .to_compile = cases})
      .outcome.jit;
}

Jit compile_the_first(std::vector<Case> cases, const Subject& subject, Executor& executor) {
  const int64_t count = std::min<int64_t>(std::ssize(cases), omp_get_num_procs());
  cases.erase(cases.begin() + count, cases.end());
  return count > 1 ? compile_ahead(cases, subject, executor) : Jit();
}

JobSource compiling_ahead(JobSource source, Executor& executor) {
  return [source = std::move(source), &executor, ready = std::deque<Job>(),
          window = kFirstWindow]() mutable -> std::optional<Job> {
    if (ready.empty()) {
      std::vector<Case> cases;
      for (std::optional<Job> job; ready.size() < window && (job = source());) {
        if (!job->subject->compiles) return job;
        cases.push_back(ready.emplace_back(*job).spec);
      }
      if (ready.empty()) return std::nullopt;
      compile_ahead(cases, *ready.front().subject, executor);
      window = kLaterWindows;
    }
    Job job = std::move(ready.front());
    ready.pop_front();
    return job;
  };
}

}  // namespace fp8check::harness
