// `fp8check compare`.
#include "report/comparison.h"

#include <fmt/core.h>

#include <iostream>

#include "base/errors.h"
#include "base/text.h"
#include "cli/commands.h"
#include "record/json.h"
#include "report/comparison_text.h"

namespace fp8check::harness {

int compare_command(const CompareOptions& options) {
  check_outputs({options.markdown}, {options.base, options.next, options.known_failures});
  const KnownFailures known(options.known_failures);
  const Record base = read_record(options.base);
  const Record next = read_record(options.next);
  // A command that died as it started leaves a record that does not say which of the two it was.
  if (next.machine.is_known() && base.parts.empty() != next.parts.empty() &&
      (base.parts.empty() ? next : base).results.empty()) {
    throw InputError(fmt::format("of {} and {}, one is a run record and the other a bench record",
                                 options.base, options.next));
  }

  const Comparison comparison =
      compare(base, next, known, {options.slowdown_percent / 100, options.allowed, options.strict});
  std::cout << to_text(comparison, base, next) << std::flush;
  if (!options.markdown.empty()) write_file(options.markdown, to_markdown(comparison, base, next));
  return comparison.has_regression() ? kExitWrong : kExitExact;
}

}  // namespace fp8check::harness
