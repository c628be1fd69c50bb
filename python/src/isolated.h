// Workers that Python starts. A fork of a process that has used CUDA could not use it again.
#pragma once

#include "bindings.h"
#include "engine/workers.h"

namespace fp8check::python {

class PythonWorkers : public harness::WorkerPool {
 public:
  /// `start` gives a `_workers.Worker`.
  PythonWorkers(const std::function<nb::object()>& start, bool on_gpu, harness::Seconds timeout);

  /// Lets other Python threads run meanwhile, and raises KeyboardInterrupt.
  std::optional<harness::Finished> poll() override;
};

}  // namespace fp8check::python
