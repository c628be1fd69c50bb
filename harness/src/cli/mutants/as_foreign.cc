#include "cli/mutants/as_foreign.h"

#include <fmt/format.h>

#include <span>

#include "adapters/foreign.h"

namespace fp8check::harness {
namespace {

/// A domain lifts a usual term by listing values for its key.
std::string every_choice(const Subject& ours) {
  std::string domain;
  const auto usual = parse_terms(ours.default_case(), ours.operation->interface.usual);
  for (const Domain::Term& term : usual.front()) {
    const Key& key = *term.key;
    if (key.choices.empty() || ours.hints.fixed_keys.contains(key.name)) continue;
    const auto taken =
        std::span(key.choices).first(std::min(key.choices.size(), key.counted_choices));
    domain += fmt::format("{}={} ", key.name, fmt::join(taken, ","));
  }
  return domain;
}

}  // namespace

Subject as_foreign(const Subject& ours) {
  const auto prepare = [&ours](const Call& call, bool /*inside*/) {
    Call with_default_keys = call;
    with_default_keys.spec = ours.adopt(call.spec);
    // Any earlier launch is a check of our plan, which a plug-in does not show.
    return Prepared{{ours.prepare(with_default_keys).launches.back()}};
  };
  Subject subject = foreign_subject({.name = ours.name,
                                     .operation = ours.operation,
                                     .domain = every_choice(ours),
                                     .prepare = prepare});
  subject.runs_on = ours.runs_on;
  return subject;
}

}  // namespace fp8check::harness
