#include "ops/gemm/gemm.h"

#include "judge/judge_product.h"
#include "model/production.h"
#include "ops/gemm/repeats.h"
#include "ops/gemm/result_file.h"
#include "ops/shared/production_sizes.h"

namespace fp8check::harness {
namespace {

std::vector<TensorSpec> gemm_tensors(const Case& c) {
  std::vector<TensorSpec> tensors = gemm_operands(c, c[kM]);
  for (TensorSpec& tensor : tensors) tensor.freedom.pad = tensor.scales.has_value();
  add_bias(tensors, c);
  add_product_output(tensors, c, c[kM]);
  return tensors;
}

Matrices drawn_inputs(const Case& c) {
  Matrices inputs = gemm_operand_values(c, c[kM], Pattern::of(c));
  add_epilogue_values(inputs, c);
  return inputs;
}

Matrices gemm_inputs(const Case& c) {
  return c[kRepeats] ? repeat_inputs(c, drawn_inputs(corner_of(c))) : drawn_inputs(c);
}

Judgement judge_gemm(const CallResult& result, const Rules& rules) {
  if (result.spec[kRepeats]) return judge_repeating(result, rules);
  return judge_product("out", gemm_problem(result.spec, result.inputs), result, rules);
}

Operation make_gemm() {
  Interface interface = gemm_interface();
  interface.implied = "scale_?.pad=0";
  interface.always += " bias_scale.offset=0";
  return {.name = "gemm",
          .keys = product_keys({fp8_key(kAType), fp8_key(kBType), product_out_type_key(),
                                scaling_key(), bias_key(), accumulation_key(40),
                                flag_key(kRepeats).in_role(Key::Role::harness).counting(0)}),
          .objection = fast_accumulation_of_blocks,
          .tensors = gemm_tensors,
          .inputs = gemm_inputs,
          .judge = judge_gemm,
          .work = [](const Case& c) { return product_work(c[kM], c[kN], c[kK]); },
          .tail = kLastKTile,
          .production_sizes = product_sizes,
          .describe_probe = describe_product_probe,
          .interface = interface,
          .read_result = read_stored_gemm,
          .for_each_reading = for_each_gemm_reading};
}

}  // namespace

const Operation& gemm_operation() {
  static const Operation operation = with_derived_keys(make_gemm());
  return operation;
}

std::vector<TensorSpec> gemm_operands(const Case& c, int64_t m) {
  const auto operand = [&](const char* name, KeyName<Type> type, int64_t rows) {
    return TensorSpec{.name = name,
                      .type = element_type(c[type]),
                      .shape = {rows, c[kK]},
                      .freedom = kAnyLayout,
                      .follows = type.name};
  };
  std::vector<TensorSpec> tensors{operand("a", kAType, m), operand("b", kBType, c[kN])};
  const auto [of_a, of_b] = scale_specs(c[kScaling]);
  TensorSpec scale_a = tensors[0].scaled_by("scale_a", of_a);
  TensorSpec scale_b = tensors[1].scaled_by("scale_b", of_b);
  scale_a.freedom = scale_b.freedom = kDenseInAnyLayout;
  scale_a.follows = kScaling.name;
  tensors.insert(tensors.end(), {scale_a, scale_b});
  return tensors;
}

Matrices gemm_operand_values(const Case& c, int64_t m, const Pattern& pattern) {
  const bool in_blocks = c[kScaling] == Scaling::block;
  const auto scales = [&](Role role, const ScaleSpec& spec, int64_t rows) {
    const TensorSpec tensor{.name = "", .shape = spec.shape_for({rows, c[kK]})};
    return scale_values(pattern, role, tensor.rows(), tensor.cols());
  };
  const auto [of_a, of_b] = scale_specs(c[kScaling]);
  Matrices values;
  values["a"] = operand_values(pattern, Role::a, c[kAType], m, c[kK], in_blocks);
  values["b"] = operand_values(pattern, Role::b, c[kBType], c[kN], c[kK], in_blocks);
  values["scale_a"] = scales(Role::scale_a, of_a, m);
  values["scale_b"] = scales(Role::scale_b, of_b, c[kN]);
  return values;
}

GemmProblem gemm_problem(const Case& c, const Matrices& inputs) {
  GemmProblem problem{.a = inputs.at("a"),
                      .b = inputs.at("b"),
                      .scale_a = inputs.at("scale_a"),
                      .scale_b = inputs.at("scale_b"),
                      .block_scales = c[kScaling] == Scaling::block,
                      .out_type = c[kOutType]};
  set_epilogue(problem, inputs);
  return problem;
}

Interface gemm_interface() {
  const auto scaling = [](const Case& c) {
    return to_text(*c.find(kScaling.name), c.value(kScaling.name));
  };
  const auto fast = [](const Case& c) { return c[kAccumulation] == Accumulation::fast; };
  return {
      .always = "bias=none,bf16,f16,f32",
      .usual = "scales=random,pow2,one out.type=bf16,f16,f32 accumulation=promoted",
      .edges = usual_product_edges(),
      .questions = {.start = "m=128 n=256 k=384 values=exact scales=pow2",
                    // With one block of K, block scales have the shapes of others.
                    .variants = {{"scaling=tensor"}, {"scaling=row"}, {"scaling=block", "k>=129"}},
                    .choices = {{"out.type", {"bf16", "f16", "f32", "e4m3", "e5m2"}},
                                {"b.layout", kLayoutNames},
                                {"a.layout", kLayoutNames},
                                {"a.type", kFp8TypeNames},
                                {"b.type", kFp8TypeNames},
                                {"bias", {"none", "bf16", "f16", "f32"}},
                                {"accumulation", {"promoted", "fast"}}}},
      .python_options = {{"scaling", scaling}, {"fast", fast}},
      .terms_if_named = {{"out_scale", "out.type=bf16,f16,f32,e4m3,e5m2"},
                         {"fast", "accumulation=promoted,fast"}},
      .variant_keys = {"scaling"},
      .probes =
          [](const Domain& domain) {
            return revealing_probes(domain, "out.type=f32 bias=bf16",
                                    {"", "accumulation=fast", "scaling=row",
                                     "scaling=row accumulation=fast", "scaling=block"});
          },
      .make_judge = make_product_judge};
}

}  // namespace fp8check::harness
