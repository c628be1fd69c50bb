// Chooses the one planted fault that is on. The patched copy of the kernels is compiled with this
// header ahead of each file.
#pragma once

#include <type_traits>
#include <vector>

#include "planted/planted.h"

#ifdef FP8CHECK_PLANT_FOR_GPU
#include <cuda_runtime.h>
#endif

namespace fp8check::planted {

/// An index into faults().
inline int active = kNoFault;
/// Whether some file had to be built without its faults.
inline bool failed_to_compile = false;

/// Each file of device code has its own copy of `active`, and here a function that updates it.
inline std::vector<void (*)()>& uploads() {
  static std::vector<void (*)()> functions;
  return functions;
}

#ifdef __CUDACC__
static __device__ int active_on_gpu = kNoFault;
static const bool upload_is_listed = [] {
  uploads().push_back([] { cudaMemcpyToSymbol(active_on_gpu, &active, sizeof active); });
  return true;
}();
#endif

/// Constexpr, because faults are planted in functions that are.
constexpr bool is_on(int fault) {
#ifdef __CUDA_ARCH__
  return !std::is_constant_evaluated() && active_on_gpu == fault;
#else
  return !std::is_constant_evaluated() && active == fault;
#endif
}

/// A host sync, for a fault to call. The emulator has none.
static inline kernels::Stream after_waiting_for(kernels::Stream stream) {
#ifdef FP8CHECK_PLANT_FOR_GPU
  cudaStreamSynchronize(stream);
#endif
  return stream;
}

#ifdef FP8CHECK_PLANT_NOTHING
static const bool failure_is_noted = failed_to_compile = true;
#define FP8CHECK_PLANT(fault, faulty, original) (original)
#else
#define FP8CHECK_PLANT(fault, faulty, original) \
  (::fp8check::planted::is_on(fault) ? (faulty) : (original))
#endif

}  // namespace fp8check::planted
