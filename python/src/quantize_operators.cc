// The quantizers, amax and dequantize. Outputs are dense.
#include <algorithm>

#include "fp8check/reference/fused.h"
#include "fp8check/reference/quantize.h"
#include "place.h"

namespace fp8check::python {
namespace {

using reference::Matrix;
using reference::MatrixView;
using reference::Type;

/// A DelayedState and, behind it, its history.
kernels::DelayedScaling delayed_in(const Tensor& words) {
  auto* const state = data_of<kernels::DelayedState>(words);
  return {state, reinterpret_cast<float*>(state + 1),
          static_cast<int>((words.nbytes() - sizeof *state) / sizeof(float)), true};
}

Matrix step_on_host(const kernels::DelayedScaling& delayed, const MatrixView& x, Type fp8,
                    int margin) {
  kernels::DelayedState& state = *delayed.state;
  reference::DelayedScaling model{{delayed.history, delayed.history + delayed.history_length},
                                  state.position,
                                  state.scale,
                                  state.used_scale,
                                  state.amax,
                                  state.overflows,
                                  delayed.warm_start};
  Matrix values = model.step(x, fp8, margin);
  state = {model.scale, model.used_scale, model.amax, model.position, model.overflows};
  std::ranges::copy(model.history, delayed.history);
  return values;
}

/// `scale` is read or written, as the mode says. In delayed mode it is the state.
void quantize(const Tensor& x, const Tensor& out, const MaybeTensor& transposed, int mode,
              const Tensor& scale, int margin, uintptr_t stream) {
  using kernels::ScaleMode;
  const Type fp8 = view_of(out).type;
  kernels::QuantizeArgs args{.x = input_of(x),
                             .out_type = to_kernels(fp8),
                             .out = {data_of(out)},
                             .transposed = {data_of(transposed)},
                             .mode = static_cast<ScaleMode>(mode),
                             .scale = data_of<float>(scale),
                             .margin = margin};
  if (args.mode == ScaleMode::delayed) args.delayed = delayed_in(scale);
  if (const Place place(x, stream); place.is_gpu()) {
    return require(place.kernels().quantize(args, place.stream()));
  }
  const nb::gil_scoped_release unlocked;
  reference::Quantized result;
  if (args.mode == ScaleMode::given) {
    result.values = reference::quantize(view_of(x), fp8, *args.scale);
  } else if (args.mode == ScaleMode::delayed) {
    result.values = step_on_host(args.delayed, view_of(x), fp8, margin);
  } else {
    const auto granularity =
        static_cast<reference::Granularity>(mode - static_cast<int>(ScaleMode::tensor));
    result = reference::quantize_current(view_of(x), fp8, granularity, margin);
    store(scale, result.scales);
  }
  store(out, result.values);
  store(transposed, result.values.view().transposed());
}

void amax(const Tensor& x, const Tensor& out, uintptr_t stream) {
  const Place place(x, stream);
  if (!place.is_gpu()) return store(out, Matrix::scalar(reference::amax(view_of(x))));
  require(place.kernels().amax({input_of(x), {data_of<float>(out)}}, place.stream()));
}

/// `scale` is bytes in that layout on a GPU, and on the host a plain matrix of F32.
void quantize_mx(const Tensor& x, const Tensor& out, bool rounds_up, const Tensor& scale,
                 int layout, uintptr_t stream) {
  const Type fp8 = view_of(out).type;
  if (const Place place(x, stream); place.is_gpu()) {
    return require(
        place.kernels().quantize_mx({input_of(x),
                                     to_kernels(fp8),
                                     {data_of(out)},
                                     rounds_up ? kernels::MxRule::ceil : kernels::MxRule::floor,
                                     data_of<uint8_t>(scale),
                                     static_cast<kernels::ScaleLayout>(layout)},
                                    place.stream()));
  }
  const nb::gil_scoped_release unlocked;
  const reference::Quantized result = reference::quantize_groups_under(
      reference::parse_convention(rounds_up ? "mx/mx-ceil" : "mx"), view_of(x), fp8, {1, 32});
  store(out, result.values);
  store(scale, result.scales);
}

/// On a GPU only.
void dequantize(const Tensor& x, const ExportedScales& scales, const Tensor& out,
                uintptr_t stream) {
  const Place place(x, stream);
  require(place.kernels().dequantize(
      {input_of(x), scales_of(scales), data_of(out), output_of(out).type}, place.stream()));
}

/// What a fused quantizer writes.
struct FusedOutput {
  Tensor values;
  Tensor scale;
  bool in_blocks;

  [[nodiscard]] kernels::QuantizedOutput for_the_kernel() const {
    return {output_of(values).type,
            {data_of(values)},
            in_blocks ? kernels::ScaleMode::block_1x128 : kernels::ScaleMode::row,
            data_of<float>(scale)};
  }

  void fill_on_host(const Matrix& computed) const {
    using reference::Granularity;
    const reference::Quantized result = quantize_current(
        computed, view_of(values).type, in_blocks ? Granularity::block_1x128 : Granularity::row);
    store(values, result.values);
    store(scale, result.scales);
  }
};

void silu_mul_quantize(const Tensor& gate, const Tensor& up, const Tensor& values,
                       const Tensor& scale, bool in_blocks, uintptr_t stream) {
  const FusedOutput out{values, scale, in_blocks};
  const Place place(gate, stream);
  if (!place.is_gpu()) return out.fill_on_host(reference::silu_mul(view_of(gate), view_of(up)));
  require(place.kernels().silu_mul_quantize(
      {input_of(gate), up.data(), input_of(up).ld, out.for_the_kernel()}, place.stream()));
}

void rms_norm_quantize(const Tensor& x, const Tensor& weight, float eps, const Tensor& values,
                       const Tensor& scale, bool in_blocks, uintptr_t stream) {
  const FusedOutput out{values, scale, in_blocks};
  const Place place(x, stream);
  if (!place.is_gpu())
    return out.fill_on_host(reference::rms_norm(view_of(x), view_of(weight), eps));
  require(place.kernels().rms_norm_quantize({input_of(x), weight.data(), eps, out.for_the_kernel()},
                                            place.stream()));
}

}  // namespace

void bind_quantize_operators(nb::module_& module) {
  module.attr("delayed_state_words") = sizeof(kernels::DelayedState) / sizeof(float);
  module.attr("used_scale_word") = offsetof(kernels::DelayedState, used_scale) / sizeof(float);
  module.attr("max_history") = kernels::kMaxHistoryLength;
  module.attr("max_margin") = kernels::kMaxMargin;
  module.def("quantize", quantize);
  module.def("amax", amax);
  module.def("quantize_mx", quantize_mx);
  module.def("dequantize", dequantize);
  module.def("silu_mul_quantize", silu_mul_quantize);
  module.def("rms_norm_quantize", rms_norm_quantize);
}

}  // namespace fp8check::python
