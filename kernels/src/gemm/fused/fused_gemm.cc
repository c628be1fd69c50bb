// The public fused GEMM calls.
#include "common/arguments.h"
#include "gemm/fused/fused.h"
#include "gemm/portable/portable.h"
#include "quantize/params.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET {
namespace {

using namespace internal;

GemmOperand as_quantized(const Bf16Operand& operand) {
  return {operand.data, operand.fp8, operand.layout, operand.ld, operand.scale};
}

Status prepare(const FusedGemmArgs& args, FusedParams& p, GemmPlan& plan) {
  GemmArgs gemm{.m = args.m,
                .n = args.n,
                .k = args.k,
                .a = as_quantized(args.a),
                .b = as_quantized(args.b),
                .out = args.out,
                .bias = args.bias,
                .accumulation = args.accumulation,
                .tuning = args.tuning};
  DeviceInfo device;
  FP8CHECK_TRY(read_gemm_arguments(as_one_group(gemm), true, p));
  FP8CHECK_TRY(check_bf16_operand(args.a, args.m, args.k, "a", "a.scale"));
  FP8CHECK_TRY(check_bf16_operand(args.b, args.n, args.k, "b", "b.scale"));
  FP8CHECK_TRY(check_optional_floats(args.amax_a.data, "amax_a"));
  FP8CHECK_TRY(check_optional_floats(args.amax_b.data, "amax_b"));
  FP8CHECK_TRY(query_fp8_device(device));
  p.amax_a = args.amax_a.data;
  p.amax_b = args.amax_b.data;

  // The tiles of an empty output are there for the amax.
  gemm.m = larger<int64_t>(args.m, 1);
  gemm.n = larger<int64_t>(args.n, 1);
  plan = {};
  plan.promotion = p.promote ? kBlock : 0;
  return plan_portable(gemm, p, device, plan);
}

}  // namespace

Status internal::check_bf16_operand(const Bf16Operand& operand, int64_t rows, int64_t cols,
                                    const char* name, const char* scale_name) {
  FP8CHECK_TRY(require(is_fp8(operand.fp8), name, "must be quantized to E4M3 or E5M2"));
  const bool by_rows = operand.layout == Layout::row;
  FP8CHECK_TRY(
      Strided(operand.data, Type::bf16, by_rows ? rows : cols, by_rows ? cols : rows, operand.ld)
          .check(name));
  return Strided(operand.scale, Type::f32, 1, 1).check(scale_name);
}

Status plan_fused_gemm(const FusedGemmArgs& args, GemmPlan& plan) {
  FusedParams params;
  return prepare(args, params, plan);
}

Status fused_gemm(const FusedGemmArgs& args, Stream stream) {
  FusedParams params;
  GemmPlan plan;
  FP8CHECK_TRY(prepare(args, params, plan));
  FP8CHECK_TRY(prepare_amax(args.amax_a, stream));
  FP8CHECK_TRY(prepare_amax(args.amax_b, stream));
  if (args.k == 0 && (args.m == 0 || args.n == 0)) return {};
  return plan.path.tile_m == 64 ? launch_fused_tile<64>(params, plan.path.blocks, stream)
                                : launch_fused_tile<128>(params, plan.path.blocks, stream);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET
