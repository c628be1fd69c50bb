// The public quantize and amax calls: checks, then the launches that each mode needs.
#include "fp8check/kernels/quantize.h"

#include <cmath>

#include "common/arguments.h"
#include "quantize/params.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET {
namespace {

using namespace internal;
using Kernel = QuantizePath::Kernel;

Status read_input(const Input& x, QuantizeParams& p) {
  FP8CHECK_TRY(check_wide_input(x));
  const Strided input(x.data, x.type, x.rows, x.cols, x.ld);
  FP8CHECK_TRY(input.check("x"));
  p.x = static_cast<const uint8_t*>(x.data);
  p.extent = input.extent();
  p.x_type = x.type;
  p.rows = x.rows;
  p.cols = x.cols;
  p.x_ld = input.ld;
  p.is_aligned = input.lines_aligned(16);
  return {};
}

Status read_outputs(const QuantizeArgs& args, QuantizeParams& p) {
  FP8CHECK_TRY(require(is_fp8(args.out_type), "out_type", "must be E4M3 or E5M2"));
  const Strided out(args.out.data, args.out_type, p.rows, p.cols, args.out.ld);
  const Strided transposed(args.transposed.data, args.out_type, p.cols, p.rows, args.transposed.ld);
  if (out.data != nullptr || transposed.data == nullptr) FP8CHECK_TRY(out.check("out"));
  if (transposed.data != nullptr) FP8CHECK_TRY(transposed.check("transposed"));
  p.out_type = args.out_type;
  p.out = static_cast<uint8_t*>(args.out.data);
  p.out_ld = out.ld;
  p.is_aligned &= out.lines_aligned(16 / bytes_of(p.x_type));
  p.transposed = static_cast<uint8_t*>(args.transposed.data);
  p.transposed_ld = transposed.ld;
  return {};
}

Status read_delayed(const DelayedScaling& delayed, QuantizeParams& p) {
  FP8CHECK_TRY(require(delayed.history_length >= 1 && delayed.history_length <= kMaxHistoryLength,
                       "delayed.history_length", "must be 1 to 4096"));
  FP8CHECK_TRY(Strided(delayed.state, Type::f32, 1, 1).check("delayed.state"));
  FP8CHECK_TRY(Strided(delayed.history, Type::f32, 1, 1).check("delayed.history"));
  p.delayed = delayed;
  p.scales = {&delayed.state->scale};
  return {};
}

Status read_scales(const QuantizeArgs& args, QuantizeParams& p) {
  FP8CHECK_TRY(require(args.mode <= ScaleMode::block_128x128, "mode", "is unknown"));
  FP8CHECK_TRY(require(-kMaxMargin <= args.margin && args.margin <= kMaxMargin, "margin",
                       "must be -64 to 64"));
  p.mode = args.mode;
  p.margin_factor = std::ldexp(1.0F, args.margin);
  if (args.mode == ScaleMode::delayed) return read_delayed(args.delayed, p);

  int64_t rows = 1;
  int64_t blocks = 1;
  p.scales = {args.scale};
  if (args.mode >= ScaleMode::row) {
    rows = args.mode == ScaleMode::block_128x128 ? ceil_div(p.rows, kBlock) : p.rows;
    blocks = args.mode == ScaleMode::row ? 1 : ceil_div(p.cols, kBlock);
    p.scales = ScaleGrid::dense(args.scale, args.scale_layout, rows, blocks);
  }
  return Strided(args.scale, Type::f32, rows, blocks).check("scale");
}

QuantizeParams without_outputs(QuantizeParams p, float* amax) {
  p.out = nullptr;
  p.transposed = nullptr;
  p.amax = amax;
  p.only_if_cold = p.delayed.warm_start;
  return p;
}

Kernel choose_kernel(const QuantizeParams& p) {
  if (suits_transposing(p)) return Kernel::transposing;
  if (p.transposed != nullptr || p.mode >= ScaleMode::block_1x128) return Kernel::tiles;
  if (p.mode != ScaleMode::row) return Kernel::flat;
  return holds_whole_rows(p) ? Kernel::rows : Kernel::rows_read_twice;
}

/// The launch that writes a call's outputs.
Status launch_last(const QuantizeParams& p, QuantizePath* path, Stream stream) {
  const Kernel kernel = choose_kernel(p);
  if (path != nullptr) {
    *path = {kernel, Strided(p.x, p.x_type, p.rows, p.cols, p.x_ld).lines_aligned(16)};
  }
  switch (kernel) {
    case Kernel::rows:
    case Kernel::rows_read_twice: return launch_rows(p, stream);
    case Kernel::tiles: return launch_tiles(p, stream);
    case Kernel::transposing: return launch_transposing(p, stream);
    case Kernel::flat: break;
  }
  return launch_flat(p, stream);
}

}  // namespace

Status internal::check_wide_input(const Input& x, const InputNames& names) {
  FP8CHECK_TRY(check_size(x.rows, names.rows));
  FP8CHECK_TRY(check_size(x.cols, names.cols));
  return require(!is_fp8(x.type), names.matrix, "must be BF16, F16 or F32");
}

Status internal::prepare_amax(const AmaxOutput& amax, Stream stream) {
  if (amax.data == nullptr || amax.accumulate) return {};
  return zero_async(amax.data, sizeof(float), stream);
}

Status quantize(const QuantizeArgs& args, Stream stream) {
  QuantizeParams p;
  DeviceInfo device;
  FP8CHECK_TRY(read_input(args.x, p));
  FP8CHECK_TRY(read_outputs(args, p));
  FP8CHECK_TRY(read_scales(args, p));
  FP8CHECK_TRY(check_optional_floats(args.amax.data, "amax"));
  FP8CHECK_TRY(query_fp8_device(device));
  p.amax = args.amax.data;
  p.max_blocks = args.max_blocks;

  FP8CHECK_TRY(prepare_amax(args.amax, stream));
  if (args.mode == ScaleMode::tensor) {
    // The scale's own slot collects the amax, so no workspace is needed.
    FP8CHECK_TRY(prepare_amax({args.scale}, stream));
    FP8CHECK_TRY(launch_flat(without_outputs(p, args.scale), stream));
    FP8CHECK_TRY(launch_amax_to_scale(p, stream));
  } else if (p.delayed.warm_start) {
    FP8CHECK_TRY(launch_flat(without_outputs(p, nullptr), stream));
  } else if (args.mode == ScaleMode::row && p.transposed != nullptr) {
    FP8CHECK_TRY(launch_rows(without_outputs(p, nullptr), stream));
  }
  return launch_last(p, args.path, stream);
}

Status amax(const AmaxArgs& args, Stream stream) {
  QuantizeParams p;
  DeviceInfo device;
  FP8CHECK_TRY(read_input(args.x, p));
  FP8CHECK_TRY(Strided(args.amax.data, Type::f32, 1, 1).check("amax"));
  FP8CHECK_TRY(query_fp8_device(device));
  p.amax = args.amax.data;
  p.max_blocks = args.max_blocks;

  FP8CHECK_TRY(prepare_amax(args.amax, stream));
  return launch_last(p, args.path, stream);
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET
