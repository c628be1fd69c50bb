#include "cli/mutants/as_foreign.h"

#include <fmt/format.h>

#include <sstream>

#include "adapters/foreign.h"

namespace fp8check::harness {
namespace {

/// A domain lifts a usual term by listing values for its key.
std::string every_choice(const Operation& operation) {
  const Case defaults(operation);
  std::string domain;
  std::istringstream terms(operation.interface.usual);
  for (std::string term; terms >> term;) {
    const Key* const key = defaults.find(term.substr(0, term.find('=')));
    if (key == nullptr || key->choices.empty()) continue;
    domain += fmt::format("{}={} ", key->name, fmt::join(key->choices, ","));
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
                                     .domain = every_choice(*ours.operation),
                                     .prepare = prepare});
  subject.runs_on = ours.runs_on;
  return subject;
}

}  // namespace fp8check::harness
