// Quantizes to MXFP8 in one streaming pass. Four threads share a block of 32.
#include "common/scale_view.h"
#include "fp8check/kernels/mx.h"
#include "quantize/scaling.cuh"
#include "quantize/teams.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET {
namespace internal {
namespace {

struct MxParams {
  MxQuantizeArgs args;
  InputRows x = {};
  ScaleView scales = {};
  Teams teams = {};
  // With those that only the layout of the scales has. They hold no values, and so get scales of 0.
  int64_t padded_rows = 0;
  int64_t padded_cols = 0;
};

/// From the bits of an amax to its E8M0 scale.
__device__ __forceinline__ int mx_scale(const MxQuantizeArgs& args, uint32_t amax) {
  constexpr uint32_t kInfinity = 0x7F800000;
  if (amax > kInfinity) return 255;
  if (args.rule == MxRule::floor) {
    return larger(static_cast<int>(amax >> 23) - (args.out_type == Type::e4m3 ? 8 : 15), 0);
  }
  const auto quotient =
      ptx::bit_cast<uint32_t>(__fdiv_rn(ptx::bit_cast<float>(amax), largest_fp8(args.out_type)));
  if (quotient <= e8m0_to_f32(0)) return 0;
  return smaller(static_cast<int>((quotient + 0x7FFFFF) >> 23), 254);
}

template <Type kType, class AnyShare>
__device__ __forceinline__ void quantize_share(const MxParams& p, const AnyShare& share) {
  constexpr bool kIsPlain = std::is_same_v<AnyShare, PlainShare>;
  const MxQuantizeArgs& args = p.args;
  const Loaded<kType> x(p.x, share);
  const Values values = tabulate([&](int run, int i) { return x.at(run, i); });
  // As bits, a NaN is larger than any number.
  const int scale = mx_scale(args, largest_in_own_block<kMxBlock>(values, [](float value) {
                               return ptx::bit_cast<uint32_t>(value) & 0x7FFFFFFF;
                             }));
  const int64_t col = share.col(static_cast<int>(threadIdx.x % kRuns)) & -int64_t{kMxBlock};
  if (share.row < p.padded_rows && col < p.padded_cols) {
    ptx::store(args.scale + p.scales.of_row(0, share.row) + p.scales.of_col(col),
               static_cast<uint8_t>(scale));
  }
  const auto inverse = ptx::bit_cast<float>(e8m0_to_f32(scale == 255 ? 255 : 254 - scale));
  store_fp8(values, share, kIsPlain ? Type::e4m3 : args.out_type,
            static_cast<uint8_t*>(args.out.data), args.out.ld,
            [&](int run) { return __shfl_sync(kWholeWarp, inverse, run, kRuns); });
}

template <Type kType>
__global__ void __launch_bounds__(256) quantize_mx_blocks(const __grid_constant__ MxParams p) {
  for_each_share(p.teams, p.args.x.rows, p.args.x.cols,
                 [&](const Share& share) { quantize_share<kType>(p, share); });
}

__global__ void __launch_bounds__(kMaxTeam, 2)
    quantize_mx_rows(const __grid_constant__ MxParams p) {
  quantize_share<Type::bf16>(p, PlainShare(p.args.x.cols));
}

}  // namespace
}  // namespace internal

Status quantize_mx(const MxQuantizeArgs& args, Stream stream) {
  using namespace internal;
  const Input& x = args.x;
  MxParams p{.args = args};
  DeviceInfo device;
  FP8CHECK_TRY(check_wide_input(x));
  FP8CHECK_TRY(read_rows(x, "x", p.x));
  FP8CHECK_TRY(require(is_fp8(args.out_type), "out_type", "must be E4M3 or E5M2"));
  const Strided out(args.out.data, args.out_type, x.rows, x.cols, args.out.ld);
  FP8CHECK_TRY(out.check("out"));
  FP8CHECK_TRY(require(args.rule <= MxRule::ceil, "rule", "is unknown"));
  FP8CHECK_TRY(view_scales(
      {args.scale, ScaleKind::block_1x32, ScaleType::e8m0, args.scale_layout, args.scale_ld}, 1,
      x.rows, x.cols, "scale", p.scales));
  FP8CHECK_TRY(query_fp8_device(device));
  if (out.empty()) return {};

  p.args.out.ld = out.ld;
  p.padded_rows = round_up(x.rows, p.scales.swizzled ? kSwizzledRows : 1);
  p.padded_cols =
      round_up(x.cols, args.scale_layout >= ScaleLayout::packed ? kPackedBlocks * kMxBlock : 1);
  const auto plain = Teams::for_plain_rows(x.type, p.x, out, args.max_blocks);
  if (plain && p.padded_rows == x.rows) return launch(quantize_mx_rows, *plain, stream, p);
  p.teams = Teams::for_parts(p.padded_rows, p.padded_cols, kMxBlock / kRunCols);
  return launch(for_input_type(x.type, quantize_mx_blocks<Type::bf16>,
                               quantize_mx_blocks<Type::f16>, quantize_mx_blocks<Type::f32>),
                p.teams.launch_shape(args.max_blocks), stream, p);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET
