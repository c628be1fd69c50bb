// A linear layer on BF16 tensors, with its products taken in FP8 under per-tensor scales.
//
// M counts tokens, N output features and K input features. An `x` with several leading dimensions
// is [M,K] with M their product.
//
// With a workspace, a call quantizes each operand once and runs the fastest GEMM of the device.
// Without one it runs the fused GEMM. The two round differently on Hopper, and the plan says how.
#pragma once

#include "fp8check/kernels/fused_gemm.h"

namespace fp8check::kernels {

/// Device memory at any alignment. Null means none.
struct Buffer {
  void* data = nullptr;
  size_t bytes = 0;
};

/// out = x * transpose(w) + bias.
struct LinearForwardArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Bf16Operand x = {};  ///< [M,K].
  Bf16Operand w = {};  ///< [N,K].
  GemmOutput out = {};
  GemmBias bias = {};
  AmaxOutput amax_x = {};  ///< May be null.
  AmaxOutput amax_w = {};  ///< May be null.
  Buffer workspace = {};
  /// Receives the FP8 copies of `x` and `w` that the backward pass needs. It takes a workspace.
  Buffer saved = {};
  bool batch_invariant = false;  ///< As in GemmArgs.
  GemmTuning tuning = {};
};

/// [N] of BF16, F16 or F32.
struct BiasGradient {
  void* data = nullptr;
  Type type = Type::bf16;
};

/// Each gradient is computed unless its `data` is null. An operand that none needs is not read.
struct LinearBackwardArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Bf16Operand g = {};      ///< [M,N], the gradient of the output.
  Bf16Operand x = {};      ///< [M,K].
  Bf16Operand w = {};      ///< [N,K].
  GemmOutput grad_x = {};  ///< [M,K] = g * w.
  GemmOutput grad_w = {};  ///< [N,K] = transpose(g) * x.
  /// The column sums of the raw `g` in F32. Row i is added to partial sum i mod 64, in the order of
  /// i, and then the partial sums are added in theirs.
  BiasGradient grad_bias = {};
  AmaxOutput amax_g = {};  ///< Whichever gradients are asked for. May be null.
  Buffer workspace = {};
  /// What the forward pass saved, at the same address. It takes the place of `x.data` and
  /// `w.data`, whose scales and formats must be those of that pass.
  Buffer saved = {};
  bool batch_invariant = false;
  GemmTuning tuning = {};
};

/// What a call will do with the buffers that it has, and the sizes that they need.
struct LinearPlan {
  bool fused = true;  ///< There is no workspace.
  size_t workspace_bytes = 0;
  size_t saved_bytes = 0;
  /// Each product that is computed. Under `portable`, the fused GEMM is meant if `fused`.
  GemmPlan out = {};
  GemmPlan grad_x = {};
  GemmPlan grad_w = {};
};

inline namespace FP8CHECK_TARGET {

/// These check everything but the sizes of the buffers, which they give.
Status plan_linear_forward(const LinearForwardArgs& args, LinearPlan& plan);
Status plan_linear_backward(const LinearBackwardArgs& args, LinearPlan& plan);

Status linear_forward(const LinearForwardArgs& args, Stream stream = nullptr);
Status linear_backward(const LinearBackwardArgs& args, Stream stream = nullptr);

}  // namespace FP8CHECK_TARGET
}  // namespace fp8check::kernels
