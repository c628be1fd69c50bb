#include "ops/fused_quantize/fused_quantize.h"

#include <cmath>

#include "fp8check/reference/fused.h"
#include "judge/diagnose.h"
#include "judge/judge_tensor.h"
#include "ops/fused_quantize/formulas.h"
#include "ops/fused_quantize/result_file.h"
#include "ops/fused_quantize/subjects.h"
#include "ops/quantize/quantize.h"
#include "ops/shared/production_sizes.h"

namespace fp8check::harness {
namespace {

constexpr KeyName<int> kEps{"eps"};
constexpr std::array kEpsValues{kUsualEps, 1e-5F};

std::vector<TensorSpec> with_quantized_output(std::vector<TensorSpec> tensors, const Case& c) {
  const TensorSpec out{.name = "out",
                       .type = element_type(c[kOutType]),
                       .shape = {c[kRows], c[kCols]},
                       .access = Access::output,
                       .freedom = kAnyLd,
                       .follows = kOutType.name};
  TensorSpec scale =
      out.scaled_by("scale", {1, c[kInBlocks] ? reference::kBlock : ScaleSpec::kAll});
  scale.access = Access::output;
  scale.freedom = kPaddedInAnyLayout;
  scale.follows = kInBlocks.name;
  tensors.insert(tensors.end(), {out, scale});
  return tensors;
}

TensorSpec activation(const char* name, const Case& c) {
  return {.name = name,
          .type = element_type(c[kXType]),
          .shape = {c[kRows], c[kCols]},
          .freedom = kAnyLd,
          .follows = kXType.name};
}

/// Each row has a size of its own, from 2^least to 2^most, and outliers as a model's have. A
/// dropped tail changes an amax only if one lies there.
Matrix activation_values(const Case& c, const char* name, int least, int most) {
  Matrix values(c[kXType], c[kRows], c[kCols]);
  const Values pattern = c[kValues];
#pragma omp parallel for if (values.rows() * values.cols() > 1 << 18)
  for (int64_t row = 0; row < values.rows(); ++row) {
    Random random = Random(c[kSeed]).fork(name).fork(row);
    const int spread = pattern == Values::wide ? 8 : 0;
    const float size =
        std::ldexp(1.0F, static_cast<int>(random.between(least - spread, most + spread)));
    const bool ends_in_an_outlier = random.percent(30);
    if (random.percent(3) || pattern == Values::zeros) continue;
    for (int64_t col = 0; col < values.cols(); ++col) {
      const bool is_outlier = random.percent(1) || (ends_in_an_outlier && col == values.cols() - 1);
      const float normal = random.normal();
      values.set(row, col,
                 pattern == Values::ones    ? 1
                 : pattern == Values::exact ? std::round(2 * normal)
                                            : normal * size * (is_outlier ? 16.0F : 1.0F));
    }
    if (pattern == Values::special && values.cols() > 0 && random.percent(50)) {
      values.set(row, random.between(0, values.cols() - 1),
                 random.pick({NAN, INFINITY, -INFINITY}));
    }
  }
  return values;
}

ComputedQuantizeResult quantized_in(const CallResult& result) {
  const Case& c = result.spec;
  return {result.outputs.at("out"), result.outputs.at("scale"),
          c[kInBlocks] ? reference::kBlock : c[kCols]};
}

/// By the intervals, or else by every bit of what `our_formula` gives to be quantized.
Judgement judge_fused(const CallResult& result, const Rules& rules,
                      const std::function<Matrix()>& our_formula,
                      const std::function<Judgement()>& by_intervals) {
  if (!rules.has_our_formula) return by_intervals();
  const Case& c = result.spec;
  const auto granularity =
      c[kInBlocks] ? reference::Granularity::block_1x128 : reference::Granularity::row;
  const reference::Quantized expected = quantize_current(our_formula(), c[kOutType], granularity);
  Judgement judgement = judge_tensor("scale", expected.scales, result.outputs.at("scale"));
  combine(judgement, judge_tensor("out", expected.values, result.outputs.at("out")));
  // The intervals know the usual mistakes, and take only finite inputs.
  if (judgement.verdict != Verdict::wrong || c[kValues] == Values::special ||
      c[kValues] == Values::wide)
    return judgement;
  if (const Judgement loose = by_intervals(); !loose.diagnosis.empty()) {
    Diagnosis{loose.diagnosis, loose.conjecture}.attach_to(judgement);
  }
  return judgement;
}

Interface fused_interface() {
  const auto scaling = [](const Case& c) { return std::string(c[kInBlocks] ? "1x128" : "row"); };
  return {.always = "values=normal,exact,ones,zeros",
          .implied = "scale.pad=0",
          .edges = quantize_operation().interface.edges,
          .questions = {.start = "rows=256 cols=384",
                        .variants = {{"scaling=row"}, {"scaling=block"}},
                        .choices = {{"x.type", kWideTypeNames}, {"out.type", kFp8TypeNames}}},
          .python_options = {{"scaling", scaling}},
          .variant_keys = {"scaling"},
          .probes = [](const Domain& /*domain*/) { return std::vector<Case>(); },
          .make_judge =
              [](const std::shared_ptr<const Domain>& /*domain*/, const std::string& held_to) {
                refuse_to_be_held_to(held_to);
                return ProbingJudge();
              }};
}

/// All that the two operations share.
Operation fused_operation(const char* name) {
  const auto objection = [](const Case& c) -> Objection {
    if (is_fp8(c[kXType])) return "x.type must be bf16, f16 or f32";
    if (!is_fp8(c[kOutType])) return "out.type must be e4m3 or e5m2";
    return std::nullopt;
  };
  Operation operation;
  operation.name = name;
  operation.keys = {size_key(kRows, 1), size_key(kCols, 32),
                    type_key(kXType).one_of({Type::bf16, Type::bf16, Type::f16, Type::f32}),
                    type_key(kOutType).by_default(Type::e4m3).sometimes(30, Type::e5m2),
                    choice_key(kInBlocks, {"row", "block"}).sometimes(50, true)};
  operation.objection = objection;
  operation.work = quantize_operation().work;
  operation.tail = quantize_operation().tail;
  operation.production_sizes = matrix_sizes;
  operation.interface = fused_interface();
  operation.has_no_single_answer = true;
  return operation;
}

Operation make_silu_mul() {
  Operation operation = fused_operation("silu_mul_quantize");
  operation.tensors = [](const Case& c) {
    return with_quantized_output({activation("gate", c), activation("up", c)}, c);
  };
  // The largest gates make exp overflow.
  operation.inputs = [](const Case& c) {
    return Matrices{{"gate", activation_values(c, "gate", -2, 3)},
                    {"up", activation_values(c, "up", -4, 1)}};
  };
  operation.judge = [](const CallResult& result, const Rules& rules) {
    const MatrixView gate = result.inputs.at("gate");
    const MatrixView up = result.inputs.at("up");
    return judge_fused(
        result, rules, [&] { return reference::silu_mul(gate, up); },
        [&] { return judge_silu_mul(gate, up, quantized_in(result)); });
  };
  operation.read_result = read_stored_silu_mul;
  return operation;
}

Matrices rms_norm_inputs(const Case& c) {
  Matrix weight(c[kXType], c[kCols], 1);
  Random random = Random(c[kSeed]).fork("weight");
  for (int64_t col = 0; col < weight.rows(); ++col) {
    weight.set(col, 0, c[kValues] == Values::ones ? 1 : 1 + random.normal() / 2);
  }
  // In the smallest rows, eps matters.
  return {{"x", activation_values(c, "x", -11, 3)},
          {"weight", weight},
          {"eps", Matrix::scalar(kEpsValues.at(c[kEps]))}};
}

Operation make_rms_norm() {
  Operation operation = fused_operation("rms_norm_quantize");
  operation.keys.push_back(choice_key(kEps, {"1e-6", "1e-5"}).sometimes(40, 1));
  operation.tensors = [](const Case& c) {
    return with_quantized_output(
        {activation("x", c),
         {.name = "weight", .type = element_type(c[kXType]), .shape = {c[kCols]}},
         {.name = "eps", .freedom = kFixedPlace}},
        c);
  };
  operation.inputs = rms_norm_inputs;
  operation.judge = [](const CallResult& result, const Rules& rules) {
    const MatrixView x = result.inputs.at("x");
    const MatrixView weight = result.inputs.at("weight");
    const float eps = result.inputs.at("eps")(0, 0);
    return judge_fused(
        result, rules, [&] { return reference::rms_norm(x, weight, eps); },
        [&] { return judge_rms_norm(x, weight, eps, quantized_in(result)); });
  };
  Interface& interface = operation.interface;
  interface.usual = "eps=1e-6";
  interface.terms_if_named = {{"eps", "eps=1e-6,1e-5"}};
  interface.python_options.push_back(
      {"eps", [](const Case& c) { return to_text(*c.find(kEps.name), c.value(kEps.name)); }});
  operation.read_result = read_stored_rms_norm;
  return operation;
}

Module fused_module(const Operation& operation,
                    Subject (*subject)(const Operation&, KernelSource)) {
  return {
      .operation = &operation,
      .subjects = [&operation, subject](
                      KernelSource kernels) { return std::vector{subject(operation, kernels)}; },
      .benchmarks = {{"fused_quantize", "rows=16384 cols=7168"},
                     {"fused_quantize", "rows=16384 cols=7168 scaling=block"}},
      .make_peer = copy_peer,
      .conventional_shapes = amax_module().conventional_shapes,
      .conventional_options = {"", "scaling=block"}};
}

}  // namespace

Module silu_mul_quantize_module() {
  static const Operation operation = with_derived_keys(make_silu_mul());
  return fused_module(operation, silu_mul_subject);
}

Module rms_norm_quantize_module() {
  static const Operation operation = with_derived_keys(make_rms_norm());
  return fused_module(operation, rms_norm_subject);
}

}  // namespace fp8check::harness
