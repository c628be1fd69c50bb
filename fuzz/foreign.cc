// Reads bytes as what someone else's kernel declares: its domain, or its way of quantizing.
#include "base/errors.h"
#include "fp8check/reference/convention.h"
#include "model/domain.h"
#include "support/support.h"

namespace fp8check::harness {
namespace {

void try_domain(Operation operation, std::string_view text) {
  std::optional<Limits> limits;
  try {
    limits.emplace(operation, text, "", "");
  } catch (const InputError&) {
    return;
  }
  Case c = limits->nearest(Case::defaults(operation));
  expect(!objection_to(c) && limits->objection(c).empty(),
         "the nearest case is outside the domain: " + to_text(c));
  Random random(text.size());
  limits->steer(c, random);
  expect(!objection_to(c), "steering made an unsound case: " + to_text(c));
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
  for (const Operation operation : {Operation::gemm, Operation::quantize}) {
    try_domain(operation, as_text(data, size));
  }
  try_convention(as_text(data, size));
  return 0;
}
