// fp8check._core. It is internal: the Python modules beside it check arguments and allocate.
#include "bindings.h"

NB_MODULE(_core, module) {
  module.attr("version") = FP8CHECK_VERSION;
  fp8check::python::bind_checks(module);
  fp8check::python::bind_reference(module);
}
