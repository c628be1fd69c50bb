// Multiplies FP8 values by their scales, in one streaming pass.
#include "common/load_scales.cuh"
#include "fp8check/kernels/mx.h"
#include "quantize/teams.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET {
namespace internal {
namespace {

struct DequantizeParams {
  DequantizeArgs args;
  InputRows x = {};
  ScaleView scales = {};
  Teams teams = {};
};

__device__ __forceinline__ Vec8 load_run(const Piece& piece) {
  if (piece.bytes == kRunCols && piece.skew() % kRunCols == 0)
    return ptx::load<Vec8>(piece.address);
  const Vec16 bytes = load_bytewise(piece);
  return {bytes[0], bytes[1]};
}

__device__ __forceinline__ void store_run(Type type, uint8_t* out,
                                          const std::array<float, kRunCols>& v, int count) {
  if (type != Type::f32) {
    return store_piece(out,
                       Vec16{pack_16_bit(type, v[0], v[1]), pack_16_bit(type, v[2], v[3]),
                             pack_16_bit(type, v[4], v[5]), pack_16_bit(type, v[6], v[7])},
                       2 * count);
  }
  const auto halves = ptx::bit_cast<std::array<Vec16, 2>>(v);
  store_piece(out, halves[0], 4 * smaller(count, 4));
  store_piece(out + 16, halves[1], 4 * larger(count - 4, 0));
}

template <Type kFp8>
__global__ void __launch_bounds__(256) dequantize_runs(const __grid_constant__ DequantizeParams p) {
  const DequantizeArgs& args = p.args;
  for_each_share(p.teams, args.x.rows, args.x.cols, [&](const Share& share) {
    if (share.count(0) == 0) return;
    std::array<Vec8, kRuns> codes;
    std::array<int64_t, kRuns> places;
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      codes[run] = load_run({p.x.data + share.row * p.x.ld + share.col(run), share.count(run)});
      places[run] =
          p.scales.of_row(0, share.row) + p.scales.of_col(smaller(share.col(run), share.cols - 1));
    }
    const auto scales = load_scales(p.scales, places, 0);
    const Values values = tabulate([&](int run, int i) {
      return ptx::cvt_to_f32<kFp8>(codes[run][i / 4] >> i % 4 * 8 & 0xFF) * scales[run];
    });
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      const int64_t at = (share.row * args.out_ld + share.col(run)) * bytes_of(args.out_type);
      store_run(args.out_type, static_cast<uint8_t*>(args.out) + at, values[run], share.count(run));
    }
  });
}

}  // namespace
}  // namespace internal

Status dequantize(const DequantizeArgs& args, Stream stream) {
  using namespace internal;
  const Input& x = args.x;
  DequantizeParams p{.args = args};
  DeviceInfo device;
  FP8CHECK_TRY(check_size(x.rows, "x.rows"));
  FP8CHECK_TRY(check_size(x.cols, "x.cols"));
  FP8CHECK_TRY(require(is_fp8(x.type), "x", "must be E4M3 or E5M2"));
  FP8CHECK_TRY(read_rows(x, "x", p.x));
  FP8CHECK_TRY(require(!is_fp8(args.out_type), "out_type", "must be BF16, F16 or F32"));
  const Strided out(args.out, args.out_type, x.rows, x.cols, args.out_ld);
  FP8CHECK_TRY(out.check("out"));
  FP8CHECK_TRY(view_scales(args.scales, 1, x.rows, x.cols, "scales", p.scales));
  FP8CHECK_TRY(query_fp8_device(device));
  if (out.empty()) return {};

  p.args.out_ld = out.ld;
  p.teams = Teams::for_parts(x.rows, x.cols, 1);
  return launch(x.type == Type::e4m3 ? dequantize_runs<Type::e4m3> : dequantize_runs<Type::e5m2>,
                p.teams.launch_shape(args.max_blocks), stream, p);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET
