#include "cli/mutants/as_foreign.h"

#include <fmt/format.h>

#include "adapters/foreign.h"

namespace fp8check::harness {
namespace {

/// A domain lifts a usual term by listing values for its key. Options that no generator draws are
/// listed in only one of two alternatives, as they would else take up nearly every case.
std::string every_choice(const Subject& ours) {
  if (ours.domain) return ours.domain->declared();
  std::string drawn;
  std::string rare;
  const auto usual = parse_terms(ours.default_case(), ours.operation->interface.usual);
  for (const Domain::Term& term : usual.front()) {
    const Key& key = *term.key;
    if (key.choices.empty() || ours.hints.fixed_keys.contains(key.name)) continue;
    std::vector<std::string> taken = key.choices;
    std::erase_if(taken, [&](const std::string& choice) {
      return ours.hints.refused_choices.contains(choice);
    });
    (key.draw ? drawn : rare) += fmt::format("{}={} ", key.name, fmt::join(taken, ","));
  }
  return rare.empty() ? drawn : fmt::format("( {0}| {0}{1})", drawn, rare);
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
