// What the check_ functions call.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <omp.h>

#include "adapters/python_keywords.h"
#include "base/errors.h"
#include "callable.h"
#include "cli/library/kernel_check.h"
#include "cli/sanitizer/sample.h"
#include "engine/configs.h"
#include "engine/messages.h"
#include "engine/watch.h"
#include "isolated.h"
#include "judge/heartbeat.h"
#include "ops/registry.h"

namespace fp8check::python {
namespace {

using namespace harness;
using MaybeText = std::optional<std::string>;

/// A `_setting.Setting`: where and how a check runs.
class PythonSetting {
 public:
  explicit PythonSetting(nb::object setting) : setting_(std::move(setting)) {}

  [[nodiscard]] std::unique_ptr<Executor> executor(Device& device,
                                                   const MaybeText& found_domain) const {
    const nb::object start_worker = setting_.attr("start_worker");
    if (start_worker.is_none()) {
      return std::make_unique<InProcessExecutor>(device, get<int>("error_file"));
    }
    return std::make_unique<PythonWorkers>([=] { return start_worker(found_domain); },
                                           device.info().is_gpu, Seconds(get<double>("timeout")));
  }

  [[nodiscard]] std::string replay_command(const Case& c) const {
    return nb::cast<std::string>(setting_.attr("replay_command")(to_text(c)));
  }

  /// Nothing if none was asked for.
  [[nodiscard]] std::optional<SanitizerPlan> sanitizer_plan() const {
    const auto replay = get<std::vector<std::string>>("sanitized_replay");
    if (replay.empty()) return std::nullopt;
    const std::filesystem::path tool = find_compute_sanitizer();
    if (tool.empty()) throw NoGpu("compute-sanitizer is neither on the PATH nor in $CUDA_HOME/bin");
    // PyTorch and Triton ask the driver questions whose answer is an error.
    return with_defaults({.command = {tool, replay, {"--report-api-errors", "no"}},
                          .tools = get<std::vector<std::string>>("sanitizer_tools"),
                          .suppressions = Suppressions(get<std::string>("suppressions")),
                          .jobs = 0});
  }

 private:
  template <class T>
  T get(const char* name) const {
    return nb::cast<T>(setting_.attr(name));
  }

  nb::object setting_;
};

/// A Python function on a device, in the caller's process or in a worker. `emulated` is an
/// architecture, or zero.
class Kernel {
 public:
  Kernel(const std::string& operation_name, const std::string& name, const MaybeText& domain,
         const std::string& held_to, int gpu, int emulated, const std::set<std::string>& parameters,
         const nb::callable& make_call, const nb::callable& compile)
      : device_(emulated != 0 ? emulator_for(emulated) : device_for(gpu)) {
    const Operation& operation = find_operation(operation_name);
    const std::string usual = gpu >= 0        ? "launch=plain,repeat,stream,dependent"
                              : emulated != 0 ? "launch=plain,repeat,dependent"
                                              : "launch=plain,repeat";
    subject_ = foreign_subject({.name = name,
                                .operation = &operation,
                                .domain = domain,
                                .held_to = held_to,
                                .on_host = gpu < 0 && emulated == 0,
                                .usual = usual + terms_for_parameters(operation, parameters),
                                .keys = {config_key()},
                                .parameters = {parameters.begin(), parameters.end()},
                                .prepare = std::bind_front(prepare_callable, make_call, gpu),
                                .compile = std::bind_front(compile_callable, compile),
                                .is_interpreted = emulated != 0});
  }

  [[nodiscard]] KernelCheck check(const Options& options, const nb::object& python_setting) const {
    const PythonSetting given(python_setting);
    CheckSetting setting{device_.info(),
                         [&](const MaybeText& domain) { return given.executor(device_, domain); },
                         [&](const Case& c) { return given.replay_command(c); }};
    if (const std::optional<SanitizerPlan> plan = given.sanitizer_plan()) {
      setting.follow_up = [&, plan](Record& record, std::ostream& out) {
        sanitize_a_sample(record, subject_, *plan, setting.replay_command, out);
        if (!record.interrupted) return;
        PyErr_SetNone(PyExc_KeyboardInterrupt);
        throw nb::python_error();
      };
    }
    heartbeat = [] {
      if (omp_in_parallel() == 0 && PyErr_CheckSignals() != 0) throw nb::python_error();
    };
    const std::shared_ptr<void> afterwards(nullptr, [](void* /*none*/) { heartbeat = [] {}; });
    return check_kernel(subject_, options, setting);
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

std::vector<std::string> settings_of_suite(const std::string& suite) {
  std::vector<std::string> settings;
  for (const Module& module : all_modules()) {
    for (const Benchmark& each : module.benchmarks) {
      if (each.suite == suite) settings.push_back(each.settings);
    }
  }
  return settings;
}

}  // namespace

void bind_checks(nb::module_& module) {
  nb::exception<NoGpu> no_gpu(module, "NoGpu", PyExc_RuntimeError);
  module.attr("UnusableGpu") =
      nb::steal(PyErr_NewException("fp8check._core.UnusableGpu", no_gpu.ptr(), nullptr));
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const InputError& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
    }
  });
  // The last to be registered is tried first.
  nb::exception<Unsupported> unsupported(module, "Unsupported", PyExc_RuntimeError);
  nb::class_<Options>(module, "Options")
      .def(nb::init<int64_t, int64_t, bool, std::string, std::string, std::string, bool, bool>())
      .def_rw("fuzz", &Options::fuzz)
      .def_rw("shapes", &Options::shapes)
      .def_rw("max_work", &Options::max_work);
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
      .def(nb::init<std::string, std::string, MaybeText, std::string, int, int,
                    std::set<std::string>, nb::callable, nb::callable>())
      .def("check", &Kernel::check)
      .def("serve", &Kernel::serve);
  module.def("suite_settings", settings_of_suite);
  module.def("allocate", allocate_between_guard_pages);
  module.def("call_with_watch", [](bool is_on, const nb::callable& function) {
    const Watch watch(is_on);
    return function();
  });
  module.attr("max_configs") = kMaxConfigs;
  module.def("keywords", [](const std::string& operation) {
    const PythonKeywords keywords = python_keywords(find_operation(operation));
    return std::pair(keywords.standard, keywords.on_request);
  });
}

}  // namespace fp8check::python
