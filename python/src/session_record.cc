// The one record of all the checks in a pytest session.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "bindings.h"
#include "record/json.h"
#include "record/merge.h"
#include "report/recorder.h"

namespace fp8check::python {
namespace {

/// Until it is finished, its file holds a record that does not pass.
class SessionRecord {
 public:
  explicit SessionRecord(const std::string& path) : recorder_(path, {}, {}) {}

  /// Joins the checks' records, and returns the verdict as text.
  std::string finish(const std::vector<std::string>& paths, bool tests_passed) {
    std::vector<harness::Record> records(paths.size());
    std::ranges::transform(paths, records.begin(), harness::read_record);
    if (records.empty()) records.emplace_back().parts = {{.source = "pytest"}};
    // A test may fail before its check leaves a record.
    if (!tests_passed) records.back().failed_steps = {{.name = "pytest", .finished = true}};
    std::ostringstream text;
    recorder_.conclude(join_runs(gather_runs(std::move(records))), text);
    return text.str();
  }

 private:
  harness::Recorder recorder_;
};

}  // namespace

void bind_session_record(nb::module_& module) {
  nb::class_<SessionRecord>(module, "SessionRecord")
      .def(nb::init<std::string>())
      .def("finish", &SessionRecord::finish);
}

}  // namespace fp8check::python
