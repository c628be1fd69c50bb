#include "gemm/params.h"

#include "common/arguments.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

Status read_operand(const GemmOperand& given, Type stored, int64_t rows, int64_t k,
                    const char* name, Operand& operand) {
  FP8CHECK_TRY(require(is_fp8(given.type), name, "must be E4M3 or E5M2"));
  const bool k_contiguous = given.layout == Layout::row;
  const Strided lines(given.data, stored, k_contiguous ? rows : k, k_contiguous ? k : rows,
                      given.ld);
  FP8CHECK_TRY(lines.check(name));
  const int64_t ld = lines.ld * bytes_of(stored);
  operand = {static_cast<const uint8_t*>(given.data), lines.extent(), rows, k,
             // cp.async and TMA want even the lines that are not there to be aligned.
             lines.lines <= 1 ? round_up(ld, 16) : ld, given.type, k_contiguous,
             lines.lines_aligned(16)};
  return {};
}

Status read_scales(const GemmArgs& args, const GemmOperand& given, int64_t block_rows,
                   const char* name, ScaleGrid<const float>& scales) {
  scales = {given.scale};
  if (args.scaling != Scaling::block) return check_optional_floats(given.scale, name);
  const int64_t k_blocks = ceil_div(args.k, kBlock);
  scales = ScaleGrid<const float>::dense(given.scale, given.scale_layout, block_rows, k_blocks);
  return Strided(given.scale, Type::f32, block_rows, k_blocks).check(name);
}

Status check_bias(const GemmBias& bias, int64_t n) {
  if (bias.data == nullptr) return {};
  FP8CHECK_TRY(check_size(bias.stride, "bias.stride"));
  FP8CHECK_TRY(Strided(bias.data, bias.type, n, 1, bias.stride).check("bias"));
  FP8CHECK_TRY(require(bias.scale == nullptr || is_fp8(bias.type), "bias.scale",
                       "applies to an FP8 bias only"));
  return check_optional_floats(bias.scale, "bias.scale");
}

Status read_epilogue(const GemmArgs& args, Epilogue& e) {
  const Strided out(args.out.data, args.out.type, args.m, args.n, args.out.ld);
  FP8CHECK_TRY(out.check("out"));
  FP8CHECK_TRY(require(args.out.scale == nullptr || is_fp8(args.out.type), "out.scale",
                       "applies to an FP8 output only"));
  FP8CHECK_TRY(check_optional_floats(args.out.scale, "out.scale"));
  FP8CHECK_TRY(check_bias(args.bias, args.n));
  FP8CHECK_TRY(read_scales(args, args.a, args.m, "a.scale", e.scale_a));
  FP8CHECK_TRY(read_scales(args, args.b, ceil_div(args.n, kBlock), "b.scale", e.scale_b));
  e.m = args.m;
  e.n = args.n;
  e.scaling = args.scaling;
  e.bias = args.bias;
  e.out = args.out;
  e.out.ld = out.ld;
  e.out_in_fours = out.lines_aligned(4 * bytes_of(args.out.type));
  return {};
}

}  // namespace

Status read_gemm_arguments(const GemmArgs& args, bool wide, GemmParams& p) {
  FP8CHECK_TRY(check_size(args.m, "m"));
  FP8CHECK_TRY(check_size(args.n, "n"));
  FP8CHECK_TRY(check_size(args.k, "k"));
  FP8CHECK_TRY(require(args.scaling <= Scaling::block, "scaling", "is unknown"));
  FP8CHECK_TRY(require(args.kernel <= GemmKernel::hopper, "kernel", "is unknown"));
  p.promote = args.accumulation == Accumulation::promoted;
  FP8CHECK_TRY(require(p.promote || args.scaling != Scaling::block, "accumulation",
                       "cannot be fast with block scales, which apply at each promotion"));
  FP8CHECK_TRY(read_operand(args.a, wide ? Type::bf16 : args.a.type, args.m, args.k, "a", p.a));
  FP8CHECK_TRY(read_operand(args.b, wide ? Type::bf16 : args.b.type, args.n, args.k, "b", p.b));
  return read_epilogue(args, p.epilogue);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
