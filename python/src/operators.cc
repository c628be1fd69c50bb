// fp8check._ops, which fp8check.ops calls. Tensors on a GPU go to the kernels. Those on the host go
// to the reference, under the Arithmetic that an H100 would plan for the same call.
//
// Operands have rows or columns that are contiguous, and outputs are dense.
#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>
#include <string>

#include "fp8check/emulator/machine.h"
#include "fp8check/reference/linear.h"
#include "fp8check/reference/quantize.h"
#include "library/kernel_library.h"
#include "tensor.h"

namespace fp8check::python {
namespace {

using kernels::KernelLibrary;
using kernels::Layout;
using kernels::Status;
using reference::Matrix;
using reference::MatrixView;
using reference::QuantizedProduct;
using reference::Type;

kernels::Type to_kernels(Type type) {
  using Theirs = kernels::Type;
  constexpr std::array kTypes{Theirs::e4m3, Theirs::e5m2, Theirs::bf16, Theirs::f16, Theirs::f32};
  return kTypes.at(static_cast<size_t>(type));
}

void require(const Status& status) {
  if (status.ok()) return;
  const std::string message = std::string(status.argument) + " " + status.reason;
  if (status.code == Status::Code::invalid_argument) throw std::invalid_argument(message);
  throw std::runtime_error(message);
}

/// Where one call runs. On the host, the emulated kernels only plan.
class Place {
 public:
  Place(const Tensor& operand, uintptr_t stream)
      : gpu_(on_gpu(operand)), stream_(std::bit_cast<kernels::Stream>(stream)) {}

  [[nodiscard]] bool is_gpu() const { return gpu_; }
  [[nodiscard]] kernels::Stream stream() const { return stream_; }
  [[nodiscard]] const KernelLibrary& kernels() const {
    if (!gpu_) return kernels::libraries::emulated::kernel_library();
#if FP8CHECK_HAS_CUDA
    return kernels::libraries::cuda::kernel_library();
#else
    throw std::runtime_error("fp8check was built without the CUDA Toolkit, for CPU tensors only");
#endif
  }

  /// From PyTorch's allocator, which hands it out again only behind this call on the stream.
  void* workspace(const nb::callable& allocate, size_t bytes) {
    workspace_ = nb::cast<Tensor>(allocate(bytes));
    return data_of(workspace_);
  }

 private:
  bool gpu_;
  kernels::Stream stream_;
  emulator::Machine h100_;
  MaybeTensor workspace_;
};

reference::Arithmetic arithmetic_of(const kernels::GemmPlan& plan, bool row_scales = false) {
  using reference::Instruction;
  using reference::ScaleOrder;
  return {plan.kernel == kernels::GemmKernel::hopper ? Instruction::wgmma : Instruction::mma_hopper,
          plan.promotion, plan.slices, row_scales ? ScaleOrder::b_then_a : ScaleOrder::product};
}

struct Lines {
  Layout layout;
  int64_t ld;
};

/// The stride along a side of one means nothing.
Lines lines_of(const MatrixView& v) {
  if (v.rows == 0 || v.cols == 0) return {Layout::row, 0};
  if (v.cols == 1 || v.col_stride == 1) return {Layout::row, v.rows == 1 ? 0 : v.row_stride};
  return {Layout::col, v.col_stride};
}

kernels::GemmOutput output_of(const MaybeTensor& out, const MaybeTensor& scale = {}) {
  if (!out) return {};
  return {data_of(out), to_kernels(view_of(*out).type), 0, data_of<float>(scale)};
}

kernels::GemmBias bias_of(const MaybeTensor& bias) {
  if (!bias) return {};
  const MatrixView v = view_of(*bias);
  return {v.data, to_kernels(v.type), std::max<int64_t>(v.row_stride, 1)};
}

kernels::Input input_of(const MatrixView& x) {
  return {x.data, to_kernels(x.type), x.rows, x.cols, lines_of(x).ld};
}

/// A BF16 operand of a linear layer, in the terms of both sides.
struct Scaled {
  Tensor values;
  Tensor scale;
  Type fp8 = Type::e4m3;

  [[nodiscard]] kernels::Bf16Operand operand() const {
    const Lines lines = lines_of(view_of(values));
    return {values.data(), data_of<float>(scale), lines.layout, lines.ld, to_kernels(fp8)};
  }
  [[nodiscard]] reference::ScaledInput input() const {
    return {view_of(values), view_of(scale)(0, 0), fp8};
  }
};

void store_amax(const MaybeTensor& slot, const Tensor& x) {
  if (slot) store(slot, Matrix::scalar(reference::amax(view_of(x))));
}

void gemm(const Tensor& a, const Tensor& b, const MaybeTensor& scale_a, const MaybeTensor& scale_b,
          int scaling, const MaybeTensor& bias, const Tensor& out, const MaybeTensor& out_scale,
          bool fast, bool batch_invariant, uintptr_t stream, const nb::callable& allocate) {
  const auto operand = [](const MatrixView& v, const MaybeTensor& scale) {
    return kernels::GemmOperand{v.data,
                                to_kernels(v.type),
                                lines_of(v).layout,
                                lines_of(v).ld,
                                data_of<float>(scale),
                                scale ? lines_of(view_of(*scale)).layout : Layout::row};
  };
  reference::GemmProblem problem{.a = view_of(a), .b = view_of(b)};
  kernels::GemmArgs args{
      .m = problem.m(),
      .n = problem.n(),
      .k = problem.k(),
      .a = operand(problem.a, scale_a),
      .b = operand(problem.b, scale_b),
      .out = output_of(out, out_scale),
      .bias = bias_of(bias),
      .scaling = static_cast<kernels::Scaling>(scaling),
      .accumulation = fast ? kernels::Accumulation::fast : kernels::Accumulation::promoted,
      .batch_invariant = batch_invariant};
  Place place(a, stream);
  kernels::GemmPlan plan;
  require(place.kernels().plan_gemm(args, plan));
  if (place.is_gpu()) {
    args.workspace_bytes = plan.workspace_bytes;
    if (plan.workspace_bytes > 0) args.workspace = place.workspace(allocate, plan.workspace_bytes);
    return require(place.kernels().gemm(args, place.stream()));
  }
  const nb::gil_scoped_release unlocked;
  problem.scale_a = view_of(scale_a);
  problem.scale_b = view_of(scale_b);
  problem.block_scales = args.scaling == kernels::Scaling::block;
  problem.bias = view_of(bias);
  problem.out_type = view_of(out).type;
  if (out_scale) problem.out_scale = view_of(*out_scale)(0, 0);
  store(out, reference::gemm(problem, arithmetic_of(plan, args.scaling == kernels::Scaling::row)));
}

void linear_forward(const Tensor& x, const Tensor& w, const MaybeTensor& bias, const Tensor& sx,
                    const Tensor& sw, const Tensor& out, const MaybeTensor& amax_x,
                    const MaybeTensor& amax_w, bool fused, uintptr_t stream,
                    const nb::callable& allocate) {
  const Scaled left{x, sx};
  const Scaled right{w, sw};
  kernels::LinearForwardArgs args{.m = view_of(x).rows,
                                  .n = view_of(w).rows,
                                  .k = view_of(x).cols,
                                  .x = left.operand(),
                                  .w = right.operand(),
                                  .out = output_of(out),
                                  .bias = bias_of(bias),
                                  .amax_x = {data_of<float>(amax_x)},
                                  .amax_w = {data_of<float>(amax_w)}};
  Place place(x, stream);
  kernels::LinearPlan plan;
  if (!fused) args.workspace.data = &plan;  // A plan asks only whether there is one.
  require(place.kernels().plan_linear_forward(args, plan));
  if (place.is_gpu()) {
    if (!fused)
      args.workspace = {place.workspace(allocate, plan.workspace_bytes), plan.workspace_bytes};
    return require(place.kernels().linear_forward(args, place.stream()));
  }
  const nb::gil_scoped_release unlocked;
  const QuantizedProduct product(left.input(), right.input());
  reference::GemmProblem problem = product.problem(view_of(out).type);
  problem.bias = view_of(bias);
  store(out, reference::gemm(problem, arithmetic_of(plan.out)));
  store_amax(amax_x, x);
  store_amax(amax_w, w);
}

void linear_backward(const Tensor& g, const Tensor& x, const Tensor& w, const Tensor& sg,
                     const Tensor& sx, const Tensor& sw, bool g_e5m2, const MaybeTensor& grad_x,
                     const MaybeTensor& grad_w, const MaybeTensor& grad_bias,
                     const MaybeTensor& amax_g, uintptr_t stream, const nb::callable& allocate) {
  const Scaled of_g{g, sg, g_e5m2 ? Type::e5m2 : Type::e4m3};
  const Scaled of_x{x, sx};
  const Scaled of_w{w, sw};
  kernels::LinearBackwardArgs args{.m = view_of(g).rows,
                                   .n = view_of(g).cols,
                                   .k = view_of(x).cols,
                                   .g = of_g.operand(),
                                   .x = of_x.operand(),
                                   .w = of_w.operand(),
                                   .grad_x = output_of(grad_x),
                                   .grad_w = output_of(grad_w),
                                   .grad_bias = {data_of(grad_bias), output_of(grad_bias).type},
                                   .amax_g = {data_of<float>(amax_g)}};
  Place place(g, stream);
  kernels::LinearPlan plan;
  args.workspace.data = &plan;
  require(place.kernels().plan_linear_backward(args, plan));
  if (place.is_gpu()) {
    args.workspace = {place.workspace(allocate, plan.workspace_bytes), plan.workspace_bytes};
    return require(place.kernels().linear_backward(args, place.stream()));
  }
  const nb::gil_scoped_release unlocked;
  if (grad_x) {
    const auto product = QuantizedProduct::grad_x(of_g.input(), of_w.input());
    store(grad_x,
          reference::gemm(product.problem(view_of(*grad_x).type), arithmetic_of(plan.grad_x)));
  }
  if (grad_w) {
    const auto product = QuantizedProduct::grad_w(of_g.input(), of_x.input());
    store(grad_w,
          reference::gemm(product.problem(view_of(*grad_w).type), arithmetic_of(plan.grad_w)));
  }
  if (grad_bias) store(grad_bias, reference::column_sums(view_of(g), view_of(*grad_bias).type));
  store_amax(amax_g, g);
}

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
  kernels::QuantizeArgs args{.x = input_of(view_of(x)),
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
  if (!place.is_gpu()) return store_amax(out, x);
  require(place.kernels().amax({input_of(view_of(x)), {data_of<float>(out)}}, place.stream()));
}

void bind_operators(nb::module_& module) {
  module.attr("delayed_state_words") = sizeof(kernels::DelayedState) / sizeof(float);
  module.attr("used_scale_word") = offsetof(kernels::DelayedState, used_scale) / sizeof(float);
  module.attr("max_history") = kernels::kMaxHistoryLength;
  module.attr("max_margin") = kernels::kMaxMargin;
  module.def("gemm", gemm);
  module.def("linear_forward", linear_forward);
  module.def("linear_backward", linear_backward);
  module.def("quantize", quantize);
  module.def("amax", amax);
}

}  // namespace
}  // namespace fp8check::python

NB_MODULE(_ops, module) { fp8check::python::bind_operators(module); }
