// Computes a row and quantizes it. A team holds up to 16,384 values in registers while it finds
// their amax. A longer row with one scale is computed twice.
#include "fused_quantize/formulas.cuh"
#include "quantize/scaling.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET {
namespace internal {
namespace {

using Params = FusedQuantizeParams;

/// Stores the scales of a share's blocks. Lane i of each four gets the reciprocal of run i's.
template <class AnyShare>
__device__ __forceinline__ float scale_blocks(const Params& p, const AnyShare& share,
                                              const Values& values) {
  const float amax = largest_in_own_block<kBlock>(values, [](float value) { return fabsf(value); });
  const float scale = scale_for(p.out_type, amax);
  const int64_t block = share.col(static_cast<int>(threadIdx.x % kRuns)) / kBlock;
  if (threadIdx.x % (kBlock / kRunCols) < kRuns && block * kBlock < share.cols) {
    ptx::store(p.scales.at(share.row, block), scale);
  }
  return __frcp_rn(scale);
}

__device__ __forceinline__ float amax_of(const Values& values, float amax) {
#pragma unroll
  for (int i = 0; i < kThreadCols; ++i) {
    amax = ptx::max_number(amax, fabsf(values[i / kRunCols][i % kRunCols]));
  }
  return amax;
}

/// Stores a row's scale, and returns its reciprocal.
__device__ __forceinline__ float scale_row(const Params& p, int64_t row, bool stores, float amax) {
  const float scale = scale_for(p.out_type, amax);
  if (stores) ptx::store(p.scales.at(row), scale);
  return __frcp_rn(scale);
}

template <template <Type> class Formula, bool kInBlocks>
__global__ void __launch_bounds__(kMaxTeam, 2)
    quantize_plain_rows(const __grid_constant__ Params p) {
  const PlainShare share(p.cols);
  const Values values = Formula<Type::bf16>::of_plain(p, share);
  const float reciprocal =
      kInBlocks ? scale_blocks(p, share, values)
                : scale_row(p, share.row, share.first == 0, largest_in_block(amax_of(values, 0)));
  store_fp8(values, share, Type::e4m3, p.out, p.out_ld, [&](int run) {
    return kInBlocks ? __shfl_sync(kWholeWarp, reciprocal, run, kRuns) : reciprocal;
  });
}

template <template <Type> class Formula, Type kType>
__global__ void __launch_bounds__(kMaxTeam, kType == Type::f32 ? 1 : 2)
    quantize_computed(const __grid_constant__ Params p) {
  for_each_share(p.teams, p.rows, p.cols, [&](const Share& first) {
    Values values;
    const Formula<kType> formula(p, first, values);
    float amax = 0;
    float reciprocal = 0;
    // A row's scale takes a round that only measures. Both rounds share one copy of the formula.
#pragma unroll 1
    for (int round = p.in_blocks ? 1 : 0;; ++round) {
#pragma unroll 1
      for (int64_t start = 0; start < p.span(); start += p.teams.cols()) {
        const Share share = first.moved_by(start);
        if (round == 0 || p.in_blocks || !p.holds_its_span()) formula.compute(p, share, values);
        if (round == 0) {
          amax = amax_of(values, amax);
          continue;
        }
        if (p.in_blocks) reciprocal = scale_blocks(p, share, values);
        store_fp8(values, share, p.out_type, p.out, p.out_ld, [&](int run) {
          return p.in_blocks ? __shfl_sync(kWholeWarp, reciprocal, run, kRuns) : reciprocal;
        });
      }
      if (round == 1) break;
      amax = reduce_team(p.teams.size, 0.0F, amax, [](float a, float b) { return larger(a, b); });
      reciprocal = scale_row(p, first.row, first.first == 0 && first.row < p.rows, amax);
    }
  });
}

Status read_output(const Input& x, const QuantizedOutput& out, Params& p) {
  FP8CHECK_TRY(require(is_fp8(out.type), "out.type", "must be E4M3 or E5M2"));
  FP8CHECK_TRY(require(out.mode == ScaleMode::row || out.mode == ScaleMode::block_1x128, "out.mode",
                       "must be row or block_1x128"));
  const Strided values(out.values.data, out.type, x.rows, x.cols, out.values.ld);
  FP8CHECK_TRY(values.check("out.values"));
  p.rows = x.rows;
  p.cols = x.cols;
  p.out_type = out.type;
  p.out = static_cast<uint8_t*>(out.values.data);
  p.out_ld = values.ld;
  p.in_blocks = out.mode == ScaleMode::block_1x128;

  const int64_t blocks = p.in_blocks ? ceil_div(x.cols, kBlock) : 1;
  const bool by_rows = out.scale_layout == Layout::row;
  const Strided scales(out.scale, Type::f32, by_rows ? x.rows : blocks, by_rows ? blocks : x.rows,
                       p.in_blocks ? out.scale_ld : 0);
  p.scales = by_rows ? ScaleGrid{out.scale, scales.ld, 1} : ScaleGrid{out.scale, 1, scales.ld};
  return scales.check("out.scale");
}

template <template <Type> class Formula>
Status launch_formula(Params p, Type type, bool needs_whole_rows, int max_blocks, Stream stream) {
  DeviceInfo device;
  FP8CHECK_TRY(query_fp8_device(device));
  const Strided out(p.out, p.out_type, p.rows, p.cols, p.out_ld);
  if (const auto plain = Teams::for_plain_rows(type, p.x, out, max_blocks);
      plain && p.other.in_whole_runs) {
    return launch(
        p.in_blocks ? quantize_plain_rows<Formula, true> : quantize_plain_rows<Formula, false>,
        *plain, stream, p);
  }
  p.teams = (needs_whole_rows || !p.in_blocks ? Teams::for_rows : Teams::for_parts)(
      p.rows, p.cols, p.in_blocks ? kBlock / kRunCols : 1);
  if (p.cols == 0 && p.in_blocks) return {};
  return launch(
      for_input_type(type, quantize_computed<Formula, Type::bf16>,
                     quantize_computed<Formula, Type::f16>, quantize_computed<Formula, Type::f32>),
      p.teams.launch_shape(max_blocks), stream, p);
}

}  // namespace
}  // namespace internal

Status silu_mul_quantize(const SiluMulQuantizeArgs& args, Stream stream) {
  using namespace internal;
  const Input& gate = args.gate;
  Params p;
  FP8CHECK_TRY(check_wide_input(gate, {"gate", "gate.rows", "gate.cols"}));
  FP8CHECK_TRY(read_rows(gate, "gate", p.x));
  FP8CHECK_TRY(read_rows({args.up, gate.type, gate.rows, gate.cols, args.up_ld}, "up", p.other));
  FP8CHECK_TRY(read_output(gate, args.out, p));
  return launch_formula<SiluMul>(p, gate.type, false, args.max_blocks, stream);
}

Status rms_norm_quantize(const RmsNormQuantizeArgs& args, Stream stream) {
  using namespace internal;
  Params p;
  FP8CHECK_TRY(check_wide_input(args.x));
  FP8CHECK_TRY(read_rows(args.x, "x", p.x));
  FP8CHECK_TRY(read_rows({args.weight, args.x.type, 1, args.x.cols}, "weight", p.other));
  FP8CHECK_TRY(require(args.eps >= 0, "eps", "must be zero or more"));
  FP8CHECK_TRY(read_output(args.x, args.out, p));
  p.other.ld = 0;
  p.eps = args.eps;
  return launch_formula<RmsNorm>(p, args.x.type, true, args.max_blocks, stream);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET
