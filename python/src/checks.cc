// What the check_ functions call.
#include <fmt/core.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "adapters/python_keywords.h"
#include "base/errors.h"
#include "callable.h"
#include "cli/library/kernel_check.h"
#include "engine/messages.h"
#include "isolated.h"
#include "ops/registry.h"

namespace fp8check::python {
namespace {

using namespace harness;
using MaybeText = std::optional<std::string>;

/// A Python function on a device, in the caller's process or in a worker.
class Kernel {
 public:
  Kernel(const std::string& operation_name, const std::string& name, const MaybeText& domain,
         const std::string& held_to, int gpu, bool is_isolated,
         const std::set<std::string>& parameters, const nb::callable& make_call)
      : device_(device_for(gpu)) {
    const Operation& operation = find_operation(operation_name);
    std::string usual = gpu < 0 ? "launch=plain,repeat" : "launch=plain,repeat,stream";
    if (gpu < 0 && !is_isolated) usual += " fence=none";  // A stray read would end the process.
    subject_ = foreign_subject({.name = name,
                                .operation = &operation,
                                .domain = domain,
                                .held_to = held_to,
                                .on_host = gpu < 0,
                                .usual = usual + terms_for_parameters(operation, parameters),
                                .prepare = std::bind_front(prepare_callable, make_call, gpu)});
  }

  /// `start_worker` takes the domain that has been found, if any. Without it, cases run here.
  [[nodiscard]] KernelCheck check(const Options& options,
                                  const std::optional<nb::callable>& start_worker,
                                  double timeout) const {
    const auto executor = [&](const MaybeText& found_domain) -> std::unique_ptr<Executor> {
      if (!start_worker) return std::make_unique<InProcessExecutor>(device_);
      return std::make_unique<PythonWorkers>([=] { return (*start_worker)(found_domain); },
                                             device_.info().is_gpu, Seconds(timeout));
    };
    const auto replay_command = [&](Case c) {
      c.kernel.clear();
      return fmt::format("fp8check.check_{}(..., replay=\"{}\"{})", c.operation().name, to_text(c),
                         options.strict ? ", strict=True" : "");
    };
    return check_kernel(subject_, options, {device_.info(), executor, replay_command});
  }

  void serve(int socket, const MaybeText& found_domain) const {
    const Channel parent(socket);
    forward_errors(parent, [&] {
      const Subject subject = found_domain ? subject_.with_domain(*found_domain) : subject_;
      serve_jobs(parent, device_, &subject);
    });
  }

 private:
  Device& device_;
  Subject subject_;
};

}  // namespace

void bind_checks(nb::module_& module) {
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing,bugprone-unused-raii): this registers it.
  nb::exception<NoGpu>(module, "NoGpu", PyExc_RuntimeError);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const InputError& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
    }
  });
  nb::class_<Options>(module, "Options")
      .def(nb::init<int64_t, int64_t, bool, std::string, std::string, std::string, bool, bool>());
  nb::class_<Report>(module, "Report")
      .def_ro("verdict", &Report::verdict)
      .def_ro("passed", &Report::passed)
      .def_ro("arithmetic", &Report::arithmetic)
      .def_ro("failing_case", &Report::failing_case)
      .def_ro("diagnosis", &Report::diagnosis)
      .def_ro("exact", &Report::exact)
      .def_ro("wrong", &Report::wrong)
      .def_ro("bounded", &Report::bounded)
      .def_ro("refused", &Report::refused)
      .def_ro("text", &Report::text)
      .def_ro("warnings", &Report::warnings);
  nb::class_<KernelCheck>(module, "KernelCheck")
      .def_ro("report", &KernelCheck::report)
      .def_ro("found_domain", &KernelCheck::found_domain)
      .def_ro("device_lost", &KernelCheck::device_lost);
  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<std::string, std::string, MaybeText, std::string, int, bool,
                    std::set<std::string>, nb::callable>())
      .def("check", &Kernel::check)
      .def("serve", &Kernel::serve);
  module.def("keywords", [](const std::string& operation) {
    const PythonKeywords keywords = python_keywords(find_operation(operation));
    return std::pair(keywords.standard, keywords.on_request);
  });
}

}  // namespace fp8check::python
