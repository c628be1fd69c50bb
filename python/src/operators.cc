// fp8check._ops, which fp8check.ops calls.
#include "place.h"

NB_MODULE(_ops, module) {
  fp8check::python::bind_gemm_operators(module);
  fp8check::python::bind_linear_operators(module);
  fp8check::python::bind_quantize_operators(module);
}
