#include "ops/linear/linear.h"

#include "fp8check/reference/quantize.h"
#include "judge/judge_amax.h"
#include "judge/judge_product.h"
#include "judge/judge_tensor.h"
#include "ops/shared/production_sizes.h"

namespace fp8check::harness {
namespace {

using reference::QuantizedProduct;

/// A BF16 input, which has the tensors scale_NAME and amax_NAME, and the key NAME.fp8.
struct WideOperand {
  std::string name;
  KeyName<Type> fp8;
  KeyName<int64_t> rows;
  KeyName<int64_t> cols;
  Role role;
  Role scale_role;
};
using WideOperands = std::vector<WideOperand>;

const WideOperand kFusedA{"a", {"a.fp8"}, kM, kK, Role::a, Role::scale_a};
const WideOperand kFusedB{"b", {"b.fp8"}, kN, kK, Role::b, Role::scale_b};
const WideOperand kLinearX{"x", {"x.fp8"}, kM, kK, Role::a, Role::scale_a};
const WideOperand kLinearW{"w", {"w.fp8"}, kN, kK, Role::b, Role::scale_b};
const WideOperand kLinearG{"g", {"g.fp8"}, kM, kN, Role::g, Role::scale_g};

KeyPtr route_key() {
  return choice_key(kRoute, {"workspace", "fused", "saved"})
      .one_of({Route::workspace, Route::fused, Route::saved});
}

KeyPtr operands_amax_key() {
  using enum AmaxSlot;
  return amax_key().one_of({overwrite, overwrite, accumulate, none});
}

void add_operands(std::vector<TensorSpec>& tensors, const Case& c, const WideOperands& operands) {
  for (const WideOperand& operand : operands) {
    tensors.push_back({.name = operand.name,
                       .type = ElementType::bf16,
                       .shape = {c[operand.rows], c[operand.cols]},
                       .freedom = kAnyLayout,
                       .follows = operand.fp8.name});
  }
}

void add_operand_scales(std::vector<TensorSpec>& tensors, const WideOperands& operands) {
  for (const WideOperand& operand : operands) {
    tensors.push_back(
        {.name = "scale_" + operand.name, .key_prefix = "scale", .scales = ScaleSpec()});
  }
}

void add_amaxes(std::vector<TensorSpec>& tensors, const Case& c, const WideOperands& operands,
                bool are_read = true) {
  for (const WideOperand& operand : operands) {
    tensors.push_back({.name = "amax_" + operand.name,
                       .access = Access::output,
                       .is_present = are_read && c[kAmax] != AmaxSlot::none,
                       .follows = kAmax.name,
                       .key_prefix = "amax"});
  }
}

std::vector<TensorSpec> forward_tensors(const WideOperands& operands, const Case& c) {
  std::vector<TensorSpec> tensors;
  add_operands(tensors, c, operands);
  add_product_output(tensors, c, c[kM]);
  add_operand_scales(tensors, operands);
  add_amaxes(tensors, c, operands);
  add_bias(tensors, c);
  return tensors;
}

std::vector<TensorSpec> backward_tensors(const Case& c) {
  const bool runs_forward = c[kRoute] == Route::saved;
  std::vector<TensorSpec> tensors;
  const auto add_output = [&](const char* name, const Shape& shape, bool is_present, Freedom free) {
    tensors.push_back({name, element_type(c[kGradType]), shape, Access::output, is_present, free,
                       free.offset ? name : ""});
  };
  add_operands(tensors, c, {kLinearX, kLinearW, kLinearG});
  add_output("out", {c[kM], c[kN]}, runs_forward, kFixedPlace);
  add_amaxes(tensors, c, {kLinearX, kLinearW}, runs_forward);
  add_amaxes(tensors, c, {kLinearG});
  add_output("grad_x", {c[kM], c[kK]}, c[kGradX], kAnyLd);
  add_output("grad_w", {c[kN], c[kK]}, c[kGradW], kAnyLd);
  add_output("grad_bias", {1, c[kN]}, c[kGradBias], kAnyOffset);
  add_operand_scales(tensors, {kLinearX, kLinearW, kLinearG});
  return tensors;
}

Matrices wide_inputs(const WideOperands& operands, const Case& c) {
  const Pattern pattern = Pattern::of(c);
  Matrices inputs;
  for (const WideOperand& operand : operands) {
    const Matrix& scale = inputs["scale_" + operand.name] =
        scale_values(pattern, operand.scale_role);
    const Matrix& values = inputs[operand.name] =
        wide_operand_values(pattern, operand.role, {Type::bf16, c[operand.fp8], scale(0, 0)},
                            c[operand.rows], c[operand.cols]);
    if (c[kAmax] != AmaxSlot::accumulate) continue;
    inputs["amax_" + operand.name] = history_values(pattern, 1, 0, reference::amax(values));
  }
  if (c.find(kOutType.name) != nullptr) add_epilogue_values(inputs, c);
  return inputs;
}

Judgement judge_wide(const WideOperands& operands, const CallResult& result, const Rules& rules) {
  const auto input = [&](size_t index) {
    return scaled_input(result.spec, result.inputs, operands.at(index).name);
  };
  Judgement all;
  const auto judge_one = [&](const std::string& name, const QuantizedProduct& product) {
    GemmProblem problem = product.problem(result.outputs.at(name).type);
    set_epilogue(problem, result.inputs);
    combine(all, judge_product(name, problem, result, rules));
  };
  const auto has = [&](const std::string& name) { return result.outputs.contains(name); };
  if (has("out")) judge_one("out", {input(0), input(1)});
  if (has("grad_x")) judge_one("grad_x", QuantizedProduct::grad_x(input(2), input(1)));
  if (has("grad_w")) judge_one("grad_w", QuantizedProduct::grad_w(input(2), input(0)));

  for (const WideOperand& operand : operands) {
    const std::string name = "amax_" + operand.name;
    if (!has(name)) continue;
    const Matrix& values = result.inputs.at(operand.name);
    combine(all, judge_amax(name, {values, reference::amax(values), earlier_amax(result, name),
                                   result.outputs.at(name)}));
  }
  if (has("grad_bias")) {
    const MatrixView actual = result.outputs.at("grad_bias");
    combine(all, judge_tensor("grad_bias", reference::column_sums(input(2).values, actual.type),
                              actual));
  }
  return all;
}

/// A forward product, but for its name and its keys.
Operation wide_product(const WideOperands& operands) {
  std::vector<Questions::Choice> choices{{"out.type", kWideTypeNames},
                                         {"amax", {"none", "overwrite"}},
                                         {"bias", {"none", "bf16", "f16", "f32"}}};
  for (const WideOperand& operand : operands) {
    choices.push_back({operand.name + ".layout", kLayoutNames});
    choices.push_back({std::string(operand.fp8.name), kFp8TypeNames});
  }
  return {.name = "",
          .keys = {},
          .tensors = std::bind_front(forward_tensors, operands),
          .inputs = std::bind_front(wide_inputs, operands),
          .judge = std::bind_front(judge_wide, operands),
          .work = [](const Case& c) { return product_work(c[kM], c[kN], c[kK]); },
          .tail = kLastKTile,
          .production_sizes = product_sizes,
          .interface = {.usual = "scales=random,pow2,one amax=none out.type=bf16,f16,f32 "
                                 "bias=none,bf16,f16,f32",
                        .edges = usual_product_edges(),
                        .questions = {.start = "m=128 n=256 k=384 values=exact scales=pow2",
                                      .choices = choices},
                        .probes = [](const Domain& /*domain*/) { return std::vector<Case>(); },
                        .make_judge = make_product_judge}};
}

Operation make_fused_gemm() {
  Operation operation = wide_product({kFusedA, kFusedB});
  operation.name = "fused_gemm";
  operation.keys = product_keys({fp8_key(kFusedA.fp8), fp8_key(kFusedB.fp8), product_out_type_key(),
                                 operands_amax_key(), bias_key(), accumulation_key(30)});
  operation.interface.usual += " accumulation=promoted";
  return operation;
}

Operation make_linear_forward() {
  Operation operation = wide_product({kLinearX, kLinearW});
  operation.name = "linear_forward";
  operation.keys = product_keys({route_key(), fp8_key(kLinearX.fp8), fp8_key(kLinearW.fp8),
                                 product_out_type_key(), operands_amax_key(), bias_key()});
  operation.interface.always = "route=workspace";
  return operation;
}

Operation make_linear_backward() {
  const auto gradient = [](KeyName<bool> name) {
    return flag_key(name).by_default(true).sometimes(30, false);
  };
  Operation operation = wide_product({kLinearX, kLinearW, kLinearG});
  operation.name = "linear_backward";
  operation.keys = product_keys(
      {route_key(), fp8_key(kLinearG.fp8), fp8_key(kLinearX.fp8), fp8_key(kLinearW.fp8),
       type_key(kGradType).one_of({Type::bf16, Type::bf16, Type::f16, Type::f32, Type::f32}),
       gradient(kGradX), gradient(kGradW), gradient(kGradBias), operands_amax_key()});
  operation.objection = [](const Case& c) {
    return is_fp8(c[kGradType]) ? Objection("grad.type must be bf16, f16 or f32") : std::nullopt;
  };
  operation.tensors = backward_tensors;
  operation.work = [](const Case& c) {
    return product_work(c[kM], c[kK], c[kN]) + product_work(c[kN], c[kK], c[kM]);
  };
  for (const char* mask : {"000", "001", "010", "011", "100", "101", "110", "111"}) {
    operation.classes.push_back({"x, w, bias", mask, [mask](const Case& c) {
                                   return c[kGradX] == (mask[0] == '1') &&
                                          c[kGradW] == (mask[1] == '1') &&
                                          c[kGradBias] == (mask[2] == '1');
                                 }});
  }

  // The order of the bias gradient's sum is our own, so others are held to it only if they ask.
  Interface& interface = operation.interface;
  interface.always = "route=workspace";
  interface.usual = "scales=random,pow2,one amax=none grad_bias=no";
  interface.questions.start += " grad_bias=no";
  interface.questions.choices.front().key = "grad.type";
  std::erase_if(interface.questions.choices,
                [](const auto& choice) { return choice.key == "bias"; });
  return operation;
}

}  // namespace

const Operation& fused_gemm_operation() {
  static const Operation operation = with_derived_keys(make_fused_gemm());
  return operation;
}

const Operation& linear_forward_operation() {
  static const Operation operation = with_derived_keys(make_linear_forward());
  return operation;
}

const Operation& linear_backward_operation() {
  static const Operation operation = with_derived_keys(make_linear_backward());
  return operation;
}

Type fp8_of(const Case& c, const std::string& name) { return c[KeyName<Type>{name + ".fp8"}]; }

reference::ScaledInput scaled_input(const Case& c, const Matrices& inputs,
                                    const std::string& name) {
  return {inputs.at(name), inputs.at("scale_" + name)(0, 0), fp8_of(c, name)};
}

}  // namespace fp8check::harness
