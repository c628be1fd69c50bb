// The FP8 GEMM. Layouts, strides and alignment never change the bits of its result.
#pragma once

#include <cstddef>

#include "fp8check/kernels/scales.h"

namespace fp8check::kernels {

/// The usual pairs of F32 scales. Real value = FP8 value * scale, and `fl` rounds to F32.
///
/// Any other pair of `Scales` takes the formula of `block` if either has blocks, with a promotion
/// for each of the shorter ones; or else that of `row` if either has rows.
enum class Scaling : uint8_t {
  tensor,  ///< One scale an operand: fma(acc, fl(scale_a * scale_b), bias).
  row,     ///< One for each row of A and of B: fma(fl(acc * scale_b), scale_a, bias).
  /// [M, ceil(K/128)] for A and [ceil(N/128), ceil(K/128)] for B. Each 128 of K adds
  /// total = fma(part, fl(scale_a * scale_b), total), and the bias is added last.
  block,
};

enum class Accumulation : uint8_t {
  promoted,  ///< The tensor core's sum moves to an F32 total every 128 values of K.
  fast,      ///< It runs through all of K, and is less accurate. Not with block scales.
};

enum class GemmKernel : uint8_t {
  automatic,  ///< `hopper` where it can run, `portable` elsewhere.
  portable,   ///< mma.sync, sm_89 and later. On Hopper it is slower and more accurate.
  hopper,     ///< TMA and wgmma, sm_90 only. It takes no blocks of 32.
};

/// A is [M,K] and B is [N,K], so `row` layout means that K is contiguous.
struct GemmOperand {
  const void* data = nullptr;
  Type type = Type::e4m3;
  Layout layout = Layout::row;
  int64_t ld = 0;                     ///< Zero means dense.
  const float* scale = nullptr;       ///< Null means 1, except that block scales must be given.
  Layout scale_layout = Layout::row;  ///< Of block scales, which are dense.
  /// Once it has a kind, it takes the place of the two above and of the call's `scaling`.
  Scales scales = {};
};

struct GemmBias {
  const void* data = nullptr;  ///< [N]; null for none.
  Type type = Type::bf16;
  int64_t stride = 1;
  const float* scale = nullptr;  ///< Of an FP8 bias. Null means 1.
};

/// [M,N], with N contiguous.
struct GemmOutput {
  void* data = nullptr;
  Type type = Type::bf16;
  int64_t ld = 0;                ///< Zero means dense.
  const float* scale = nullptr;  ///< An FP8 output is cast(fl(result * scale)). Null means 1.
};

/// Which operand a pair of Hopper blocks loads once for both.
enum class Multicast : uint8_t { automatic, none, a, b };

/// Internal, and free to change: forces a path at any size, for tests and tuning. Zero is
/// automatic.
struct GemmTuning {
  int tile_m = 0;
  int tile_n = 0;
  int slices = 0;
  Multicast multicast = Multicast::automatic;
  int max_blocks = 0;
};

struct GemmArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  GemmOperand a = {};
  GemmOperand b = {};
  GemmOutput out = {};
  GemmBias bias = {};
  Scaling scaling = Scaling::tensor;
  Accumulation accumulation = Accumulation::promoted;
  GemmKernel kernel = GemmKernel::automatic;
  /// Never split K, so that a row's bits do not depend on M or on the number of multiprocessors.
  bool batch_invariant = false;
  void* workspace = nullptr;  ///< At least GemmPlan::workspace_bytes, at any alignment.
  size_t workspace_bytes = 0;
  GemmTuning tuning = {};
  /// Adds the F32 result to what the output holds, and rounds once more. Not with a bias, nor with
  /// an FP8 output.
  bool accumulate = false;
};

/// What a call will do. With the scaling, its first three members fix every bit of the result.
struct GemmPlan {
  GemmKernel kernel = GemmKernel::portable;
  int promotion = 0;  ///< 128; 32 with blocks of 32; or 0 for fast accumulation.
  int slices = 1;     ///< K is cut into this many runs of whole 128-blocks, added in order.
  /// Zero unless the Hopper kernel must repack an operand: one that is in `col` layout, or whose
  /// pointer or leading dimension is not a multiple of 16.
  size_t workspace_bytes = 0;

  /// Internal, and free to change: the path through the code.
  struct Path {
    int tile_m = 0;
    int tile_n = 0;
    Multicast multicast = Multicast::none;
    int blocks = 0;
    bool blocks_loop = false;  ///< Some block computes more than one tile.
    bool a_direct = false;     ///< A is copied asynchronously from where it lies.
    bool b_direct = false;
    bool tma_store = false;
  } path;
};

inline namespace FP8CHECK_TARGET {

/// Checks everything but the workspace, and says what `gemm` would do on the current device.
Status plan_gemm(const GemmArgs& args, GemmPlan& plan);

/// out = A * transpose(B), scaled, plus bias. K = 0 gives the bias, or zeros.
Status gemm(const GemmArgs& args, Stream stream = nullptr);

}  // namespace FP8CHECK_TARGET
}  // namespace fp8check::kernels
