#include "ops/gemm/gemm.h"

namespace fp8check::harness {
namespace {

using reference::ceil_div;
using reference::kBlock;

Matrix scales_for(const Case& c, Role role) {
  const int64_t rows = role == Role::scale_a ? c.m : c.n;
  if (c.scaling != Scaling::block)
    return scale_values(c, role, c.scaling == Scaling::row ? rows : 1, 1);
  return scale_values(c, role, role == Role::scale_a ? rows : ceil_div(rows, kBlock),
                      ceil_div(c.k, kBlock));
}

}  // namespace

GemmInputs::GemmInputs(const Case& c)
    : a(operand_values(c, Role::a)),
      b(operand_values(c, Role::b)),
      scale_a(scales_for(c, Role::scale_a)),
      scale_b(scales_for(c, Role::scale_b)),
      bias(c.bias == Bias::none ? Matrix() : bias_values(c)),
      bias_scale(scale_values(c, Role::bias_scale, 1, 1)(0, 0)),
      out_scale(scale_values(c, Role::out_scale, 1, 1)(0, 0)) {}

GemmProblem GemmInputs::problem(const Case& c) const {
  GemmProblem problem{.a = a,
                      .b = b,
                      .scale_a = scale_a,
                      .scale_b = scale_b,
                      .block_scales = c.scaling == Scaling::block,
                      .bias_scale = bias_scale,
                      .out_type = c.out.type,
                      .out_scale = out_scale};
  if (c.bias != Bias::none) problem.bias = bias;
  return problem;
}

GemmTrial::GemmTrial(const Case& c, Device& device, GemmInputs inputs)
    : Trial(c, device),
      inputs_(std::move(inputs)),
      args_{.m = c.m,
            .n = c.n,
            .k = c.k,
            .scaling = c.scaling,
            .accumulation = c.accumulation,
            .batch_invariant = c.invariant} {
  retune(c);
  args_.a = add_operand("a", inputs_.a, c.a, inputs_.scale_a, c.scale_a);
  args_.b = add_operand("b", inputs_.b, c.b, inputs_.scale_b, c.scale_b);
  args_.out = add_product_output(inputs_.out_scale);
  args_.bias = add_bias(inputs_.bias, inputs_.bias_scale);
}

kernels::GemmOperand GemmTrial::add_operand(const std::string& name, const Matrix& values,
                                            const Tensor& place, const Matrix& scales,
                                            const Tensor& scales_place) {
  return {add_input(name, values, place).data(),
          to_kernels(place.type),
          place.layout,
          place.ld,
          add_input("scale_" + name, scales, scales_place).data<float>(),
          scales_place.layout};
}

GemmResult GemmTrial::result() const { return {inputs_.problem(spec()), output("out")}; }

Judgement GemmTrial::judge(const std::optional<Arithmetic>& declared) const {
  return judge_product(result(), declared);
}

}  // namespace fp8check::harness
