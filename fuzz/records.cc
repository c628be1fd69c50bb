// Reads bytes as a run or bench record and, if they are one, takes it through all that
// `fp8check report` and `fp8check compare` do.
#include <algorithm>

#include "base/errors.h"
#include "base/random.h"
#include "record/json.h"
#include "record/merge.h"
#include "report/comparison_text.h"
#include "report/html.h"
#include "report/junit.h"
#include "report/markdown.h"
#include "support/support.h"

namespace fp8check::harness {
namespace {

void expect_views(const Record& record) {
  const Run run{record, standing_of(record, {}, Scope::whole_run)};
  const Standing& standing = run.standing;
  expect(standing.shortfalls.empty() || standing.code == kExitWrong, "thin evidence passes");
  expect(standing.failures.empty() || standing.code != kExitExact, "a failure passes");
  expect(to_html(run).find("<script") == std::string::npos, "a record put a script in the page");
  expect(to_junit(record, standing).find('\0') == std::string::npos, "the XML holds a NUL");
  expect(!to_markdown(run).empty(), "the Markdown is empty");
}

void try_record(std::string_view text) {
  Record record;
  try {
    record = parse_record(text);
  } catch (const InputError&) {
    return;
  }
  const std::string written = to_json(record);
  try {
    const Record again = parse_record(written);
    expect(to_json(again) == written, "a record changes when written and read again");
    expect(!to_markdown(compare(record, again, {}, {}), record, again).empty(), "no comparison");
  } catch (const InputError& error) {
    report_finding(std::string("a record that was written cannot be read: ") + error.what());
  }
  try {
    const std::vector<Record> runs = gather_runs({record, record});
    for (const Record& run : runs) expect_views(run);
    expect_views(join_runs(runs));
  } catch (const InputError&) {
    // Records may be refused as not fit to merge.
  }
}

}  // namespace
}  // namespace fp8check::harness

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fp8check::harness::try_record(fp8check::harness::as_text(data, size));
  return 0;
}

/// Half of the time, swaps a number for an extreme one: changing bytes seldom leaves JSON whole.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  fp8check::harness::Random random(seed);
  std::string text(data, data + size);
  const size_t first = text.find_first_of("0123456789", random.next() % (size + 1));
  if (first == std::string::npos || random.percent(50)) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  text.replace(first, text.find_first_not_of("0123456789.", first) - first,
               random.pick({"0", "1", "2", "-1", "1000000", "2147483647", "4294967296",
                            "9223372036854775807", "1e308", "1e-320", "null"}));
  return std::copy_n(text.begin(), std::min(text.size(), max_size), data) - data;
}
