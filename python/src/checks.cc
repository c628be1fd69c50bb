// What check_gemm, check_quantize and check_amax call: a Python callable as a Subject.
//
// A campaign hands each case to a Python `runner`, which has a Session check it, in this process or
// in another. The outcome comes back as JSON.
#include <fmt/core.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "adapters/foreign.h"
#include "base/text.h"
#include "cli/library/kernel_check.h"
#include "engine/messages.h"
#include "tensor.h"

namespace fp8check::python {
namespace {

using namespace harness;

/// Never closed: PyTorch remembers its stream, and a kernel may keep the tensors that it was given.
/// `gpu` is the current device's index, or negative for the host.
Device& device_for(int gpu) {
  static auto& devices = *new std::map<int, std::unique_ptr<Device>>;
  if (!devices[gpu]) devices[gpu] = gpu < 0 ? open_host() : open_gpu();
  return *devices[gpu];
}

/// Its type, and a torch tensor over its memory or, if it is empty, its shape.
nb::tuple lend(const GuardedBuffer& buffer, int gpu) {
  const MatrixView view = buffer.on_device();
  if (view.rows == 0 || view.cols == 0) {
    return nb::make_tuple(static_cast<int>(view.type), nb::make_tuple(view.rows, view.cols));
  }
  using Share = std::shared_ptr<const void>;
  const nb::capsule owner(new Share(buffer.share()),
                          [](void* share) noexcept { delete static_cast<Share*>(share); });
  const nb::ndarray<nb::pytorch> tensor(
      buffer.data(), {static_cast<size_t>(view.rows), static_cast<size_t>(view.cols)}, owner,
      {view.row_stride, view.col_stride}, dtype_of(view.type),
      gpu < 0 ? nb::device::cpu::value : nb::device::cuda::value, std::max(gpu, 0));
  return nb::make_tuple(static_cast<int>(view.type), tensor);
}

/// A step of a Python call gives None, or whether it is a refusal and its reason.
kernels::Status status_of(const nb::object& answer) {
  using Code = kernels::Status::Code;
  if (answer.is_none()) return {};
  return status_with(nb::cast<bool>(answer[0]) ? Code::invalid_argument : Code::cuda_error, "it",
                     printable(nb::cast<std::string>(answer[1])));
}

Prepared prepare(const nb::callable& make_call, int gpu, Trial& trial, bool inside) {
  nb::dict tensors;
  for (const GuardedBuffer& buffer : trial.buffers())
    tensors[buffer.name().c_str()] = lend(buffer, gpu);
  const nb::object call = make_call(to_text(trial.spec()), tensors, inside,
                                    reinterpret_cast<uintptr_t>(trial.device().stream()));
  return {.launches = {[call] { return status_of(call.attr("launch")()); }},
          .capture = [call]() -> Launch {
            const nb::object captured = call.attr("capture")();
            return [=] { return status_of(captured.is_none() ? call.attr("replay")() : captured); };
          }};
}

std::string text_of(const Outcome& outcome) {
  return Json(outcome).dump(-1, ' ', false, Json::error_handler_t::replace);
}

class Session {
 public:
  Session(const std::string& operation, const std::string& name, const std::string& domain,
          const std::string& usual, const std::string& held_to, int gpu,
          const nb::callable& make_call)
      : subject_(foreign_subject(
            {name, parse_case(operation).operation, domain, held_to, gpu < 0, usual,
             [=](Trial& trial, bool inside) { return prepare(make_call, gpu, trial, inside); }})),
        device_(device_for(gpu)) {}

  [[nodiscard]] std::string check(const std::string& line, const std::string& save_as) const {
    return text_of(check_aloud({0, &subject_, parse_case(line), save_as}, device_));
  }

  [[nodiscard]] Report run(const Options& options, const nb::callable& runner,
                           const std::vector<std::string>& first_lines, double spent) const {
    std::vector<Case> first(first_lines.size());
    std::ranges::transform(first_lines, first.begin(),
                           [](const auto& line) { return parse_case(line); });
    const auto line_of = [](Job job) {
      job.spec.kernel.clear();
      return to_text(job.spec);
    };
    const auto run_here = [&](const Job& job) {
      return Json::parse(nb::cast<std::string>(runner(line_of(job), job.save_as.string())))
          .get<Outcome>();
    };
    const auto replay_command = [&](const Job& job) {
      return fmt::format("fp8check.check_{}(..., replay=\"{}\")", name_of(job.spec.operation),
                         line_of(job));
    };
    return check_here(subject_, device_.info(), options,
                      {.run_here = run_here, .replay_command = replay_command}, first,
                      Seconds(spent));
  }

 private:
  Subject subject_;
  Device& device_;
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
      .def(nb::init<int64_t, int64_t, bool, std::string, std::string, std::string>());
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
      .def_ro("text", &Report::text);
  nb::class_<Session>(module, "Session")
      .def(nb::init<std::string, std::string, std::string, std::string, std::string, int,
                    nb::callable>())
      .def("check", &Session::check)
      .def("run", &Session::run);
  module.def("wrong_outcome", [](const std::string& detail) {
    return text_of({{Verdict::wrong, "", detail}});
  });
  module.def("verdict_of", [](const std::string& outcome) {
    return std::string(name_of(Json::parse(outcome).get<Outcome>().verdict));
  });
  module.def("canonical_line", [](const std::string& line) { return to_text(parse_case(line)); });
}

}  // namespace fp8check::python
