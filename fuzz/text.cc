// Gives the same bytes to each parser of short text. A parser may only refuse them with its own
// kind of error, and what it accepts must survive being printed and read again.
#include "base/errors.h"
#include "cli/sanitizer/log.h"
#include "cli/sanitizer/suppressions.h"
#include "fp8check/reference/arithmetic.h"
#include "ops/registry.h"
#include "record/known_failures.h"
#include "support/support.h"

namespace fp8check::harness {
namespace {

void expect_round_trip(const Case& c) {
  const std::string line = to_text(c);
  expect(!objection_to(c), "an unsound case was accepted: " + line);
  try {
    expect(parse_case(line) == c, "this line is read as another case than it came from: " + line);
  } catch (const InputError& error) {
    report_finding("a printed case cannot be read: " + line + ": " + error.what());
  }
}

void try_case_line(std::string_view text) {
  try {
    expect_round_trip(parse_case(text));
  } catch (const InputError&) {
  }
}

void try_case_file(std::string_view text) {
  try {
    for (const Case& c : read_case_file(as_file(text))) expect_round_trip(c);
  } catch (const InputError&) {
  }
}

void try_arithmetic(std::string_view text) {
  reference::Arithmetic arithmetic;
  try {
    arithmetic = reference::parse_arithmetic(text);
  } catch (const std::invalid_argument&) {
    return;
  }
  const std::string name = name_of(arithmetic);
  expect(name_of(reference::parse_arithmetic(name)) == name, name + " is read as another name");
  expect(arithmetic.slice_length(1 << 20) > 0, name + " cuts K into empty slices");
}

void try_shard(std::string_view text) {
  try {
    const Shard shard = parse_shard(text);
    expect(1 <= shard.number && shard.number <= shard.count, "a shard is outside its run");
  } catch (const InputError&) {
  }
}

Entry sample_entry() { return {0, "gemm_hopper", "gemm m=1 n=2 k=3 kernel=gemm_hopper", {}}; }

void try_known_failures(std::string_view text) {
  try {
    const KnownFailures known(as_file(text));
    Record record;
    record.cases = {sample_entry()};
    expect(known.covers(sample_entry()) != known.stale_in(record).passing.empty(),
           "a known failure that passes is not told, or another is");
  } catch (const InputError&) {
  }
}

void try_suppressions(std::string_view text) {
  try {
    const Suppressions suppressions(as_file(text));
    expect(!suppressions.cover(sample_entry(), {"Race"}) || suppressions.concern(sample_entry()),
           "a suppression covers a case that it does not concern");
  } catch (const InputError&) {
  }
}

void try_sanitizer_log(std::string_view text) {
  for (const Finding& finding : parse_sanitizer_log(text).findings) {
    expect(!describe(finding).empty(), "a finding says nothing");
  }
}

}  // namespace
}  // namespace fp8check::harness

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fp8check::harness;
  for (const auto parser : {try_case_line, try_case_file, try_arithmetic, try_shard,
                            try_known_failures, try_suppressions, try_sanitizer_log}) {
    parser(as_text(data, size));
  }
  return 0;
}
