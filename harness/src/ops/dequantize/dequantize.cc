#include "ops/dequantize/dequantize.h"

#include "base/errors.h"
#include "judge/judge_tensor.h"
#include "ops/quantize/quantize.h"
#include "ops/shared/operand_scales.h"
#include "ops/shared/production_sizes.h"

namespace fp8check::harness {
namespace {

ScaleSpec scale_spec(const Case& c) {
  const auto [rows, cols] = group_shape(c);
  return {rows, cols, element_type(c[kScaleType])};
}

std::vector<TensorSpec> dequantize_tensors(const Case& c) {
  const TensorSpec x{.name = "x",
                     .type = element_type(c[kXType]),
                     .shape = {c[kRows], c[kCols]},
                     .freedom = kAnyLayout,
                     .follows = kXType.name};
  TensorSpec scale = x.scaled_by("scale", scale_spec(c));
  scale.freedom = kPaddedInAnyLayout;
  scale.follows = kScaleType.name;
  return {x,
          scale,
          {"out", element_type(c[kOutType]), x.shape, Access::output, true, kAnyLd, kOutType.name}};
}

Matrices dequantize_inputs(const Case& c) {
  const Pattern pattern = Pattern::of(c);
  return {
      {"x", operand_values(pattern, Role::x, c[kXType], c[kRows], c[kCols])},
      {"scale", operand_scale_values(pattern, Role::scale, scale_spec(c), {c[kRows], c[kCols]})}};
}

Judgement judge_dequantize(const CallResult& result, const Rules& /*rules*/) {
  const Matrix& x = result.inputs.at("x");
  const MatrixView scales = result.inputs.at("scale");
  const ScaleSpec spec = scale_spec(result.spec);
  Matrix expected(result.spec[kOutType], x.rows(), x.cols());
  for (int64_t row = 0; row < x.rows(); ++row) {
    for (int64_t col = 0; col < x.cols(); ++col) {
      expected.set(row, col, x(row, col) * spec.of_element(scales, row, col));
    }
  }
  return judge_tensor("out", expected, result.outputs.at("out"));
}

Interface dequantize_interface() {
  const Interface& of_quantize = quantize_operation().interface;
  return {.usual = "scales=random,pow2,one block=1x128,128x128 scale.dtype=f32",
          .edges = of_quantize.edges,
          .questions = {.start = "rows=256 cols=384 values=exact scales=pow2",
                        // With one block across, block scales have the shapes of others.
                        .variants = {{"scaling=tensor"},
                                     {"scaling=row"},
                                     {"scaling=block block=1x128", "cols>=129"},
                                     {"scaling=block block=128x128", "cols>=129"}},
                        .choices = {{"x.type", kFp8TypeNames},
                                    {"out.type", kWideTypeNames},
                                    {"x.layout", kLayoutNames}},
                        .rare_variants = {{"scaling=block block=1x32 scale.dtype=e8m0"}}},
          .python_options = of_quantize.python_options,
          .variant_keys = {"scaling"},
          .probes = [](const Domain& /*domain*/) { return std::vector<Case>(); },
          .make_judge =
              [](const std::shared_ptr<const Domain>& /*domain*/, const std::string& held_to) {
                if (!held_to.empty())
                  throw InputError("dequantize has one rule, and takes no other");
                return ProbingJudge();
              }};
}

Objection dequantize_objection(const Case& c) {
  if (is_fp8(c[kOutType])) return "out.type must be bf16, f16 or f32";
  return std::nullopt;
}

}  // namespace

Module dequantize_module() {
  static const Operation operation =
      with_derived_keys({.name = "dequantize",
                         .keys = {size_key(kRows, 1), size_key(kCols, 32), fp8_key(kXType),
                                  type_key(kOutType).one_of({Type::bf16, Type::f16, Type::f32}),
                                  scaling_key(), block_shape_key(), scale_type_key(kScaleType)},
                         .objection = dequantize_objection,
                         .tensors = dequantize_tensors,
                         .inputs = dequantize_inputs,
                         .judge = judge_dequantize,
                         .work = quantize_operation().work,
                         .tail = quantize_operation().tail,
                         .production_sizes = matrix_sizes,
                         .interface = dequantize_interface()});
  return {.operation = &operation};
}

}  // namespace fp8check::harness
