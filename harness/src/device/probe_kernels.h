// Kernels that run a single tensor-core instruction on each item of a batch. Built for both
// targets.
#pragma once

#include "fp8check/kernels/common.h"

namespace fp8check::kernels {

struct ProbeShape {
  int m;
  int n;
};
inline constexpr ProbeShape kMmaShape{16, 8};
inline constexpr ProbeShape kWgmmaShape{64, 32};

/// All dense and 16-byte aligned: a is [batch, m, 32], b [batch, n, 32], c and out [batch, m, n].
struct ProbeArgs {
  Type a_type;
  Type b_type;
  int batch;
  const uint8_t* a;
  const uint8_t* b;
  const float* c;
  float* out;
};

struct ProbeKernels {
  Status (*mma)(const ProbeArgs&, Stream);
  Status (*wgmma)(const ProbeArgs&, Stream);
};

inline namespace cuda {
Status probe_mma(const ProbeArgs& args, Stream stream);
Status probe_wgmma(const ProbeArgs& args, Stream stream);
}  // namespace cuda

inline namespace emulated {
Status probe_mma(const ProbeArgs& args, Stream stream);
Status probe_wgmma(const ProbeArgs& args, Stream stream);
}  // namespace emulated

}  // namespace fp8check::kernels
