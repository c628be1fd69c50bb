// Reads bytes as what someone else's kernel declares: its domain, its keys, or its way of
// quantizing.
#include "adapters/foreign.h"
#include "base/errors.h"
#include "fp8check/reference/convention.h"
#include "model/domain.h"
#include "ops/registry.h"
#include "support/support.h"

namespace fp8check::harness {
namespace {

void try_domain(const Operation& operation, std::string_view text) {
  std::optional<Domain> domain;
  try {
    domain.emplace(Case(operation), text);
  } catch (const InputError&) {
    return;
  }
  Case c = domain->nearest(Case(operation));
  expect(!objection_to(c) && domain->terms_broken_by(c).empty(),
         "the nearest case is outside the domain: " + to_text(c));
  Random random(text.size());
  domain->steer(c, random);
  expect(!objection_to(c), "steering made an unsound case: " + to_text(c));
}

void try_own_keys(std::string_view text) {
  Subject subject{.name = "mine", .summary = "", .operation = &find_operation("gemm")};
  try {
    subject.keys = parse_own_keys(*subject.operation, text);
  } catch (const InputError&) {
    return;
  }
  Case c = subject.default_case();
  for (const KeyPtr& key : subject.keys) c.set_number(key->name, key->max);
  expect(parse_case(to_text(c), std::span(&subject, 1)) == c,
         "this line is misread: " + to_text(c));
}

void try_convention(std::string_view text) {
  reference::Convention convention;
  try {
    convention = reference::parse_convention(text);
  } catch (const std::invalid_argument&) {
    return;
  }
  const std::string name = name_of(convention);
  expect(reference::parse_convention(name) == convention, name + " is read as another convention");
}

}  // namespace
}  // namespace fp8check::harness

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fp8check::harness;
  for (const char* operation : {"gemm", "quantize"}) {
    try_domain(find_operation(operation), as_text(data, size));
  }
  try_own_keys(as_text(data, size));
  try_convention(as_text(data, size));
  return 0;
}
