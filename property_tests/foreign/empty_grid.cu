// A plug-in that is right but for M = 0, where it launches no blocks and does not look at the
// error.
#include "fp8check/plugin.h"

static __global__ void write_zeros(float* out) { out[blockIdx.x] = 0; }

static const char* launch(const fp8check_gemm* g) {
  write_zeros<<<g->m, 1, 0, cudaStream_t(g->stream)>>>(static_cast<float*>(g->out.data));
  return nullptr;
}

FP8CHECK_PLUGIN({.name = "empty_grid",
                 .domain = "n=1 k=0 out.type=f32 out.ld=0 bias=none unchecked",
                 .gemm = launch})
