// The products of operands that are FP8 already.
#include <nanobind/stl/array.h>

#include "place.h"

namespace fp8check::python {
namespace {

kernels::GemmArgs product_of(const Tensor& a, const Tensor& b, const ExportedScales& scale_a,
                             const ExportedScales& scale_b, const Tensor& out, bool fast) {
  const auto operand = [](const Tensor& values, const ExportedScales& scales) {
    const reference::MatrixView v = view_of(values);
    return kernels::GemmOperand{.data = v.data,
                                .type = to_kernels(v.type),
                                .layout = lines_of(v).layout,
                                .ld = lines_of(v).ld,
                                .scales = scales_of(scales)};
  };
  return {.m = view_of(a).rows,
          .n = view_of(b).rows,
          .k = view_of(a).cols,
          .a = operand(a, scale_a),
          .b = operand(b, scale_b),
          .out = output_of(out),
          .accumulation = fast ? kernels::Accumulation::fast : kernels::Accumulation::promoted};
}

void give_workspace(kernels::GemmArgs& args, const kernels::GemmPlan& plan, Place& place,
                    const nb::callable& allocate) {
  args.workspace_bytes = plan.workspace_bytes;
  if (plan.workspace_bytes > 0) args.workspace = place.workspace(allocate, plan.workspace_bytes);
}

/// A call that has been checked, and may be made again on other tensors that are laid out alike.
struct Product {
  kernels::GemmArgs args;

  /// Of a, b, their scales, the bias, the output's scale, and the output.
  using Addresses = std::array<uintptr_t, 7>;

  [[nodiscard]] Addresses addresses() const {
    return std::bit_cast<Addresses>(
        std::array<const void*, 7>{args.a.data, args.b.data, args.a.scales.data, args.b.scales.data,
                                   args.bias.data, args.out.scale, args.out.data});
  }

  /// False if it did nothing, as when these addresses need a workspace.
  [[nodiscard]] bool repeat(const Addresses& at, uintptr_t stream) const {
    const auto pointers = std::bit_cast<std::array<void*, 7>>(at);
    kernels::GemmArgs again = args;
    again.a.data = pointers[0];
    again.b.data = pointers[1];
    again.a.scales.data = pointers[2];
    again.b.scales.data = pointers[3];
    again.bias.data = pointers[4];
    again.out.scale = static_cast<const float*>(pointers[5]);
    again.out.data = pointers[6];
    return gpu_kernels().gemm(again, std::bit_cast<kernels::Stream>(stream)).ok();
  }
};

/// On the host, `spread` has both operands' scales as F32, with one for each row and block.
Product gemm(const Tensor& a, const Tensor& b, const ExportedScales& scale_a,
             const ExportedScales& scale_b, const std::array<MaybeTensor, 2>& spread,
             const MaybeTensor& bias, const Tensor& out, const MaybeTensor& out_scale, bool fast,
             bool batch_invariant, bool accumulate, uintptr_t stream,
             const nb::callable& allocate) {
  kernels::GemmArgs args = product_of(a, b, scale_a, scale_b, out, fast);
  args.out.scale = data_of<float>(out_scale);
  args.bias = bias_of(bias);
  args.batch_invariant = batch_invariant;
  args.accumulate = accumulate;
  const Product product{args};
  Place place(a, stream);
  kernels::GemmPlan plan;
  require(place.kernels().plan_gemm(args, plan));
  if (place.is_gpu()) {
    give_workspace(args, plan, place, allocate);
    require(place.kernels().gemm(args, place.stream()));
    return product;
  }

  const nb::gil_scoped_release unlocked;
  const kernels::ScaleKind finest = std::max(args.a.scales.kind, args.b.scales.kind);
  const bool has_blocks = finest > kernels::ScaleKind::row;
  const reference::GemmProblem problem{
      .a = view_of(a),
      .b = view_of(b),
      .scale_a = view_of(spread[0]),
      .scale_b = view_of(spread[1]),
      .block_scales = has_blocks,
      .bias = accumulate ? view_of(out).transposed() : view_of(bias),
      .out_type = view_of(out).type,
      .out_scale = out_scale ? view_of(*out_scale)(0, 0) : 1,
      .block_width = 1,
      .block_depth = has_blocks ? plan.promotion : reference::kBlock};
  reference::Arithmetic arithmetic = arithmetic_of(plan);
  if (finest == kernels::ScaleKind::row) arithmetic.scale_order = reference::ScaleOrder::b_then_a;
  arithmetic.fused = has_blocks || !accumulate;
  store(out, reference::gemm(problem, arithmetic));
  return product;
}

/// On a GPU only. The matrices are the first items, and `strides` are those of `a`, `b` and `out`.
void grouped_gemm(const Tensor& a, const Tensor& b, const ExportedScales& scale_a,
                  const ExportedScales& scale_b, const Tensor& out, int grouping, int64_t groups,
                  const MaybeTensor& rows, const std::array<int64_t, 3>& strides,
                  int64_t expected_rows, bool fast, uintptr_t stream,
                  const nb::callable& allocate) {
  kernels::GroupedGemmArgs args{.gemm = product_of(a, b, scale_a, scale_b, out, fast),
                                .grouping = static_cast<kernels::Grouping>(grouping),
                                .groups = groups,
                                .rows = data_of<int32_t>(rows),
                                .a_stride = strides[0],
                                .b_stride = strides[1],
                                .out_stride = strides[2],
                                .expected_rows = expected_rows};
  Place place(a, stream);
  kernels::GemmPlan plan;
  require(place.kernels().plan_grouped_gemm(args, plan));
  give_workspace(args.gemm, plan, place, allocate);
  require(place.kernels().grouped_gemm(args, place.stream()));
}

}  // namespace

void bind_gemm_operators(nb::module_& module) {
  nb::class_<Product>(module, "Product")
      .def("addresses", &Product::addresses)
      .def("repeat", &Product::repeat);
  module.def("gemm", gemm);
  module.def("grouped_gemm", grouped_gemm);
}

}  // namespace fp8check::python
