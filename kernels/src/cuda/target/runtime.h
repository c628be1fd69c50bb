// The host side of the CUDA target. The emulator has a header of the same name and functions.
#pragma once

#include <cuda.h>

#include "common/basics.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

using TensorMap = CUtensorMap;

Status query_device(DeviceInfo& device);
Status zero_async(void* data, size_t bytes, Stream stream);
Status make_tensor_map(const TensorMapSpec& spec, TensorMap& map);
Status launch_untyped(const void* kernel, const LaunchShape& shape, Stream stream,
                      const void* params);

template <class Params>
Status launch(void (*kernel)(Params), const LaunchShape& shape, Stream stream,
              const Params& params) {
  return launch_untyped(reinterpret_cast<const void*>(kernel), shape, stream, &params);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
