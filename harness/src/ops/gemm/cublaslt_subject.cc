// cuBLASLt as a subject. It takes far fewer cases than our kernels do.
#include "ops/gemm/cublaslt.h"

namespace fp8check::harness {
namespace {

/// Moves most cases inside what its documentation allows. The rest show that it declines cleanly.
void steer(Case& c, Random& random) {
  c.max_blocks = 0;
  c.invariant = false;
  if (random.percent(5)) return;
  c.k = round_up(c.k, 16);
  c.n = round_up(c.n, 16);
  if (c.scaling == Scaling::block) c.m = round_up(c.m, 4);
  for (Tensor* tensor : {&c.a, &c.b, &c.out}) {
    tensor->layout = Layout::row;
    tensor->ld =
        random.percent(70) ? 0 : (tensor == &c.out ? c.n : c.k) + 16 * random.between(1, 3);
    tensor->offset = 0;
  }
  if (c.a.type == Type::e5m2) c.b.type = Type::e4m3;
  if (is_fp8(c.out.type) && (c.scaling != Scaling::tensor || c.out.type == Type::e5m2)) {
    c.out.type = Type::bf16;
  }
  if (c.bias != Bias::none) c.bias = c.out.type == Type::f16 ? Bias::f16 : Bias::bf16;
  c.bias_stride = 1;
  c.bias_offset = c.scale_a.offset = c.scale_b.offset = c.out_scale_offset = 0;
}

}  // namespace

Subject cublaslt_subject() {
  return {.name = "cublaslt",
          .summary = "NVIDIA's FP8 GEMM, as a peer; its arithmetic is found by search",
          .domain = {.row_edges = {8, 64, 128},
                     .col_edges = {16, 128},
                     .k_edges = {32, 128, 2048},
                     .steer = steer},
          .paths = {},
          .prepare = prepare_cublaslt,
          .runs_on = [](const DeviceInfo& device) { return device.is_gpu; },
          .is_peer = true};
}

}  // namespace fp8check::harness
