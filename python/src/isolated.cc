#include "isolated.h"

namespace fp8check::python {
namespace {

using namespace harness;

/// A pool waits without the GIL, and may then find that a worker has to go.
class PythonProcess : public Process {
 public:
  explicit PythonProcess(nb::object worker)
      : worker_(std::move(worker)), channel_(nb::cast<int>(worker_.attr("fileno")())) {}
  ~PythonProcess() override {
    const nb::gil_scoped_acquire locked;
    try {
      worker_.attr("close")();
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(worker_);
    }
    worker_.reset();
  }
  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;

  [[nodiscard]] const Channel& channel() const override { return channel_; }
  int wait() override {
    const nb::gil_scoped_acquire locked;
    return nb::cast<int>(worker_.attr("wait")());
  }

 private:
  nb::object worker_;
  Channel channel_;
};

}  // namespace

PythonWorkers::PythonWorkers(const std::function<nb::object()>& start, bool on_gpu, Seconds timeout)
    : WorkerPool([start] { return std::make_unique<PythonProcess>(start()); }, on_gpu, 1, timeout) {
}

std::optional<Finished> PythonWorkers::poll() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  const nb::gil_scoped_release unlocked;
  return WorkerPool::poll();
}

}  // namespace fp8check::python
