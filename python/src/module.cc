// fp8check._core. It is internal: the Python modules beside it check arguments and allocate.
#include "bindings.h"

NB_MODULE(_core, module) {
  // Triton keeps its kernels, and so ours, until the process ends.
  nanobind::set_leak_warnings(false);
  module.attr("version") = FP8CHECK_VERSION;
  module.attr("cuda_major") = FP8CHECK_CUDA_MAJOR;
  fp8check::python::bind_checks(module);
  fp8check::python::bind_emulator(module);
  fp8check::python::bind_reference(module);
  fp8check::python::bind_session_record(module);
}
