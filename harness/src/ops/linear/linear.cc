#include "ops/linear/linear.h"

#include "fp8check/reference/quantize.h"
#include "judge/judge_tensor.h"

namespace fp8check::harness {

using reference::QuantizedProduct;

LinearTrial::LinearTrial(const Case& c, Device& device)
    : Trial(c, device),
      bias_(c.bias == Bias::none ? Matrix() : bias_values(c)),
      bias_scale_(scale_values(c, Role::bias_scale, 1, 1)(0, 0)),
      out_scale_(scale_values(c, Role::out_scale, 1, 1)(0, 0)) {
  const bool fused = c.operation == Operation::fused_gemm;
  const bool backward = c.operation == Operation::linear_backward;
  const std::string first = fused ? "a" : "x";
  const std::string second = fused ? "b" : "w";
  forward_ = {.m = c.m,
              .n = c.n,
              .k = c.k,
              .x = add_operand(first, Role::a, Role::scale_a, c.a),
              .w = add_operand(second, Role::b, Role::scale_b, c.b),
              .batch_invariant = c.invariant,
              .tuning = {.tile_m = c.tile_m, .tile_n = c.tile_n, .max_blocks = c.max_blocks}};
  if (!backward || c.route == Route::saved) {
    forward_.out = add_product_output(out_scale_);
    forward_.bias = add_bias(bias_, bias_scale_);
    forward_.amax_x = add_amax(first, Role::a);
    forward_.amax_w = add_amax(second, Role::b);
  }
  if (backward) add_gradients();
}

kernels::Bf16Operand LinearTrial::add_operand(const std::string& name, Role role, Role scale_role,
                                              const Tensor& place) {
  const float scale = scale_values(spec(), scale_role, 1, 1)(0, 0);
  operands_[role] = {scale, bf16_operand_values(spec(), role, scale), place.type};
  return {add_input(name, operands_[role].values, place).data(),
          add_scalar("scale_" + name, scale, spec().scale.offset), place.layout, place.ld,
          to_kernels(place.type)};
}

kernels::AmaxOutput LinearTrial::add_amax(const std::string& operand, Role role) {
  const Case& c = spec();
  if (c.amax == AmaxSlot::none) return {};
  const std::string name = "amax_" + operand;
  const float amax = reference::amax(operands_[role].values);
  const Tensor place{.offset = c.amax_offset};
  if (c.amax == AmaxSlot::overwrite) {
    expected_[name] = Matrix::scalar(amax);
    return {add_output(name, Type::f32, 1, 1, place).data<float>()};
  }
  const Matrix old = history_values(c, 1, amax);
  expected_[name] = Matrix::scalar(std::max(amax, old(0, 0)));
  return {add_state(name, old, place).data<float>(), true};
}

void LinearTrial::add_gradients() {
  const Case& c = spec();
  const kernels::Type type = to_kernels(c.out.type);
  backward_ = {.m = c.m,
               .n = c.n,
               .k = c.k,
               .g = add_operand("g", Role::g, Role::scale_g, c.g),
               .x = forward_.x,
               .w = forward_.w,
               .amax_g = add_amax("g", Role::g),
               .batch_invariant = c.invariant,
               .tuning = forward_.tuning};
  if (c.wants_grad_x) {
    backward_.grad_x = {add_output("grad_x", c.out.type, c.m, c.k, c.grad_x).data(), type,
                        c.grad_x.ld};
  }
  if (c.wants_grad_w) {
    backward_.grad_w = {add_output("grad_w", c.out.type, c.n, c.k, c.grad_w).data(), type,
                        c.grad_w.ld};
  }
  if (c.wants_grad_bias) {
    backward_.grad_bias = {
        add_output("grad_bias", c.out.type, 1, c.n, {.offset = c.bias_offset}).data(), type};
    expected_["grad_bias"] = reference::column_sums(operands_[Role::g].values, c.out.type);
  }
}

kernels::FusedGemmArgs LinearTrial::fused_args() const {
  const kernels::LinearForwardArgs& f = forward_;
  return {f.m,     f.n, f.k, f.x, f.w, f.out, f.bias, f.amax_x, f.amax_w, spec().accumulation,
          f.tuning};
}

reference::ScaledInput LinearTrial::input(Role role) const {
  const Operand& operand = operands_.at(role);
  return {operand.values, operand.scale, operand.fp8};
}

Judgement LinearTrial::judge(const std::optional<Arithmetic>& declared) const {
  Judgement all;
  const auto judge_one = [&](const std::string& name, const GemmProblem& problem) {
    const auto own = declared_.find(name);
    Judgement one =
        judge_product({problem, output(name)}, own != declared_.end() ? own->second : declared);
    if (!one.detail.empty() && name != "out") one.detail = "In " + name + ", " + one.detail;
    for (ErrorMap& map : one.maps) map.tensor = name;
    combine(all, one);
  };
  const Type type = spec().out.type;
  if (forward_.out.data != nullptr) {
    const QuantizedProduct product(input(Role::a), input(Role::b));
    GemmProblem problem = product.problem(type);
    if (spec().bias != Bias::none) problem.bias = bias_;
    problem.bias_scale = bias_scale_;
    problem.out_scale = out_scale_;
    judge_one("out", problem);
  }
  if (backward_.grad_x.data != nullptr) {
    judge_one("grad_x", QuantizedProduct::grad_x(input(Role::g), input(Role::b)).problem(type));
  }
  if (backward_.grad_w.data != nullptr) {
    judge_one("grad_w", QuantizedProduct::grad_w(input(Role::g), input(Role::a)).problem(type));
  }
  for (const auto& [name, wanted] : expected_)
    combine(all, judge_tensor(name, wanted, output(name)));
  return all;
}

}  // namespace fp8check::harness
