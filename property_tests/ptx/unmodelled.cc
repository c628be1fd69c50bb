// A plug-in that needs a function which the stand-in runtime lacks.
#include <cuda_runtime.h>
#include <fp8check/plugin.h>

static const char* launch(const fp8check_call* call) {
  cudaGraphLaunch(nullptr, static_cast<cudaStream_t>(call->stream));
  return nullptr;
}

FP8CHECK_PLUGIN({.name = "graph", .operation = "amax", .run = launch})
