// The products that quantize BF16 operands.
#include "fp8check/reference/linear.h"
#include "fp8check/reference/quantize.h"
#include "place.h"

namespace fp8check::python {
namespace {

using reference::Matrix;
using reference::QuantizedProduct;
using reference::Type;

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

}  // namespace

void bind_linear_operators(nb::module_& module) {
  module.def("linear_forward", linear_forward);
  module.def("linear_backward", linear_backward);
}

}  // namespace fp8check::python
