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
  return result.spec[kRepeats] ? judge_repeating(result, rules) : judge_whole_gemm(result, rules);
}

bool can_accumulate(const Case& c) { return c[kBias] == Bias::none && !is_fp8(c[kOutType]); }

Objection gemm_objection(const Case& c) {
  if (c[kAccumulate] && !can_accumulate(c)) return "accumulate=yes takes no bias and no FP8 output";
  return fast_accumulation_of_blocks(c);
}

Interface gemm_interface() {
  Interface interface = interface_without_a_bias();
  interface.usual += " accumulate=no";
  interface.implied = "scale_?.pad=0";
  interface.always = "bias=none,bf16,f16,f32 bias_scale.offset=0";
  interface.questions.choices.push_back({"bias", {"none", "bf16", "f16", "f32"}});
  interface.python_options.push_back({"accumulate", accumulates});
  interface.terms_if_named["accumulate"] = "accumulate=no,yes";
  interface.normalize = [of_any_product = interface.normalize](Case& c) {
    of_any_product(c);
    if (!c[kAccumulate]) return;
    c.set(kBias, Bias::none);
    if (is_fp8(c[kOutType])) c.set(kOutType, Type::f32);
  };
  return interface;
}

Operation make_gemm() {
  const KeyPtr accumulate = flag_key(kAccumulate).drawn([](const Case& c, Random& random) {
    return can_accumulate(c) && random.percent(25);
  });
  return {.name = "gemm",
          .keys = with_operand_scales(
              product_keys({fp8_key(kAType), fp8_key(kBType), product_out_type_key(), scaling_key(),
                            bias_key(), accumulation_key(40), accumulate,
                            flag_key(kRepeats).in_role(Key::Role::harness).counting(0)})),
          .objection = gemm_objection,
          .tensors = gemm_tensors,
          .inputs = gemm_inputs,
          .judge = judge_gemm,
          .work = [](const Case& c) { return product_work(c[kM], c[kN], c[kK]); },
          .tail = kLastKTile,
          .production_sizes = product_sizes,
          .describe_probe = describe_product_probe,
          .interface = gemm_interface(),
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
  const ScalePair specs = scale_specs(c);
  for (const size_t side : {0, 1}) {
    TensorSpec scales = tensors[side].scaled_by("scale_" + tensors[side].name,
                                                specs.at(side).value_or(ScaleSpec()));
    scales.is_present = specs.at(side).has_value();
    scales.freedom = kDenseInAnyLayout;
    if (side == 0) scales.follows = kScaling.name;
    tensors.push_back(std::move(scales));
  }
  return tensors;
}

Matrices gemm_operand_values(const Case& c, int64_t m, const Pattern& pattern) {
  const auto [of_a, of_b] = scale_specs(c);
  const int64_t depth = scale_depth({of_a, of_b});
  Matrices values;
  values["a"] = operand_values(pattern, Role::a, c[kAType], m, c[kK], depth);
  values["b"] = operand_values(pattern, Role::b, c[kBType], c[kN], c[kK], depth);
  if (of_a) values["scale_a"] = operand_scale_values(pattern, Role::scale_a, *of_a, {m, c[kK]});
  if (of_b) values["scale_b"] = operand_scale_values(pattern, Role::scale_b, *of_b, {c[kN], c[kK]});
  return values;
}

OwningProblem gemm_problem(const Case& c, const Matrices& inputs, const PartOf& part_of) {
  const auto view = [&](const char* name) {
    return part_of ? part_of(name, inputs.at(name)) : inputs.at(name).view();
  };
  const auto scales = [&](const char* name, const std::optional<ScaleSpec>& spec) {
    return spec ? std::optional(OperandScales{*spec, view(name)}) : std::nullopt;
  };
  GemmProblem problem{.a = view("a"), .b = view("b"), .out_type = c[kOutType]};
  set_epilogue(problem, inputs);
  const auto [of_a, of_b] = scale_specs(c);
  Converted converted = set_scales(problem, scales("scale_a", of_a), scales("scale_b", of_b));
  return {problem, std::move(converted)};
}

Judgement judge_whole_gemm(const CallResult& result, const Rules& rules) {
  OwningProblem problem = gemm_problem(result.spec, result.inputs);
  Judgement judgement = judge_product("out", problem, result, rules);
  // A total of scaled blocks may as well start from what the output held.
  if (judgement.verdict == Verdict::exact || !rules.arithmetics.empty() ||
      !accumulates(result.spec) || !problem.block_scales || problem.out_type != Type::f32) {
    return judgement;
  }
  problem.bias.reset();
  problem.c = result.inputs.at("out");
  Judgement from_output = judge_product("out", problem, result, rules);
  return from_output.verdict == Verdict::exact ? from_output : judgement;
}

Keys with_operand_scales(Keys keys) {
  std::ranges::copy(operand_scale_keys(), back_inserter(keys));
  return keys;
}

Interface interface_without_a_bias() {
  const auto fast = [](const Case& c) { return c[kAccumulation] == Accumulation::fast; };
  return {
      .usual = "scales=random,pow2,one out.type=bf16,f16,f32 accumulation=promoted " +
               std::string(kUsualOperandScales),
      .edges = usual_product_edges(),
      .questions = {.start = "m=128 n=256 k=384 values=exact scales=pow2",
                    // With one block of K, block scales have the shapes of others.
                    .variants = {{"scaling=tensor"}, {"scaling=row"}, {"scaling=block", "k>=129"}},
                    .choices = {{"out.type", {"bf16", "f16", "f32", "e4m3", "e5m2"}},
                                {"b.layout", kLayoutNames},
                                {"a.layout", kLayoutNames},
                                {"a.type", kFp8TypeNames},
                                {"b.type", kFp8TypeNames},
                                {"accumulation", {"promoted", "fast"}}},
                    .rare_variants = {{"scaling=row scale_b.per=tensor"},
                                      {"scaling=row scale_a.per=tensor"},
                                      {"scaling=block scale_a.per=128x128"},
                                      {"scaling=block scale_b.per=1x128"},
                                      {"scaling=block scale_a.per=1x32 scale_b.per=1x32 "
                                       "scale_a.dtype=e8m0 scale_b.dtype=e8m0"}}},
      .python_options = {{"scaling", name_of_scaling}, {"fast", fast}},
      .terms_if_named = {{"out_scale", "out.type=bf16,f16,f32,e4m3,e5m2"},
                         {"fast", "accumulation=promoted,fast"}},
      .variant_keys = {"scaling"},
      .normalize =
          [](Case& c) {
            normalize_scaling(c);
            if (has_block_scales(c)) c.set(kAccumulation, Accumulation::promoted);
          },
      .probes =
          [](const Domain& domain) {
            return revealing_probes(domain, "out.type=f32 bias=bf16",
                                    {"", "accumulation=fast", "scaling=row",
                                     "scaling=row accumulation=fast", "scaling=block"});
          },
      .make_judge = make_product_judge};
}

}  // namespace fp8check::harness
