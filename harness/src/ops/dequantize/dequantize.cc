#include "ops/dequantize/dequantize.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "judge/diagnose.h"
#include "judge/judge_tensor.h"
#include "model/file_as_case.h"
#include "ops/quantize/subjects.h"
#include "ops/shared/operand_scales.h"
#include "ops/shared/production_sizes.h"

namespace fp8check::harness {
namespace {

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
  Matrix scales = operand_scale_values(pattern, Role::scale, scale_spec(c), {c[kRows], c[kCols]});
  // An MX quantizer gives a block that holds NaN the scale 255.
  if (pattern.values == Values::special && c[kScaleType] == ScaleType::e8m0) {
    for (int64_t i = 0; i < scales.rows() * scales.cols(); i += 5) {
      scales.set_bits(i / scales.cols(), i % scales.cols(), 0xFF);
    }
  }
  return {{"x", operand_values(pattern, Role::x, c[kXType], c[kRows], c[kCols])},
          {"scale", std::move(scales)}};
}

/// How a kernel reads the two E8M0 scales that are not an F32 with that exponent and no fraction.
struct EndCodes {
  float of_0 = 0x1p-127F;
  float of_255 = NAN;
};

Matrix dequantized(const CallResult& result, EndCodes read = {}) {
  const Matrix& x = result.inputs.at("x");
  const MatrixView scales = result.inputs.at("scale");
  const ScaleSpec spec = scale_spec(result.spec);
  Matrix values(result.spec[kOutType], x.rows(), x.cols());
#pragma omp parallel for if (x.rows() * x.cols() > 1 << 18)
  for (int64_t row = 0; row < x.rows(); ++row) {
    for (int64_t col = 0; col < x.cols(); ++col) {
      const float scale = spec.of_element(scales, row, col);
      values.set(row, col,
                 x(row, col) * (std::isnan(scale)    ? read.of_255
                                : scale == 0x1p-127F ? read.of_0
                                                     : scale));
    }
  }
  return values;
}

Judgement judge_dequantize(const CallResult& result, const Rules& /*rules*/) {
  const MatrixView& out = result.outputs.at("out");
  Judgement judgement = judge_tensor("out", dequantized(result), out);
  if (judgement.verdict != Verdict::wrong || result.spec[kScaleType] != ScaleType::e8m0) {
    return judgement;
  }
  const auto fits = [&](EndCodes read) {
    return judge_tensor("out", dequantized(result, read), out).verdict == Verdict::exact;
  };
  if (fits({.of_0 = 0})) {
    Diagnosis{"It reads the E8M0 scale 0 as zero, and not as 2^-127."}.attach_to(judgement);
  } else if (fits({.of_255 = INFINITY})) {
    Diagnosis{"It reads the E8M0 scale 255 as infinity, and not as NaN."}.attach_to(judgement);
  }
  return judgement;
}

void refuse_any_rule(const std::string& held_to) {
  if (!held_to.empty()) throw InputError("dequantize has one rule, and takes no other");
}

std::optional<StoredResult> read_stored_dequantize(const Safetensors& file,
                                                   const std::string& held_to) {
  // With a second FP8 tensor, `x` is the operand of a product.
  const auto is_narrow = [](const auto& entry) {
    return entry.second.type() && is_fp8(*entry.second.type());
  };
  const auto x = file.tensors.find("x");
  if (x == file.tensors.end() || !is_narrow(*x) ||
      std::ranges::count_if(file.tensors, is_narrow) > 1) {
    return std::nullopt;
  }
  refuse_any_rule(held_to);
  FileAsCase stored(*dequantize_module().operation, file);
  const Shape& shape = stored.shape_of("x", 2, "[rows,cols]");
  stored.set(fmt::format("rows={} cols={}", shape[0], shape[1]));
  stored.choose_by("x", kXType.name);
  stored.choose_by("out", kOutType.name);
  stored.choose_by("scale", crossed({"scaling=tensor", "scaling=row", "scaling=block block=1x128",
                                     "scaling=block block=128x128", "scaling=block block=1x32",
                                     "scaling=block block=32x32"},
                                    {"scale.dtype=f32", "scale.dtype=bf16", "scale.dtype=e8m0"}));
  return stored.judged_by([](const CallResult& result) { return judge_dequantize(result, {}); });
}

Interface dequantize_interface() {
  const Interface& of_quantize = quantize_operation().interface;
  return {.usual = "scales=random,pow2,one block=1x128,128x128 scale.dtype=f32 scale.packing=none",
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
                refuse_any_rule(held_to);
                return ProbingJudge();
              }};
}

Objection dequantize_objection(const Case& c) {
  if (is_fp8(c[kOutType])) return "out.type must be bf16, f16 or f32";
  return std::nullopt;
}

Subject dequantize_subject(const Operation& operation, KernelSource kernels) {
  // Only a domain would draw these.
  const auto steer = [](Case& c, Random& random) {
    c.set_number(kBlockShape.name, random.between(0, 3));
    c.set_number(kScaleType.name, random.pick({0, 1, 2, 2}));
    c.set_number(kScalePacking.name, random.between(0, 2));
  };
  return without_keys({"x.layout"}, {.name = "dequantize",
                                     .summary = "FP8 values times their scales, of any kind",
                                     .operation = &operation,
                                     .keys = {max_blocks_key()},
                                     .hints = {team_edges(), steer},
                                     .prepare = [kernels](const Call& call) {
                                       return prepare_call(
                                           kernels(call.device.is_gpu).dequantize, call,
                                           {input_of(call, "x"), scales_of(call, "scale"),
                                            call.data("out"), to_kernels(call.spec[kOutType]),
                                            call.placement("out").ld, max_blocks_of(call)});
                                     }});
}

}  // namespace

Module dequantize_module() {
  static const Operation operation = with_derived_keys(
      {.name = "dequantize",
       .keys = {size_key(kRows, 1), size_key(kCols, 32), fp8_key(kXType),
                type_key(kOutType).one_of({Type::bf16, Type::f16, Type::f32}), scaling_key(),
                block_shape_key(), scale_type_key(kScaleType), packing_key(kScalePacking)},
       .objection = dequantize_objection,
       .tensors = dequantize_tensors,
       .inputs = dequantize_inputs,
       .judge = judge_dequantize,
       .work = quantize_operation().work,
       .tail = quantize_operation().tail,
       .production_sizes = matrix_sizes,
       .interface = dequantize_interface(),
       .read_result = read_stored_dequantize});
  return {
      .operation = &operation,
      .subjects =
          [](KernelSource kernels) { return std::vector{dequantize_subject(operation, kernels)}; },
      .benchmarks = {{"dequantize",
                      "rows=8192 cols=16384 scaling=block block=1x32 scale.dtype=e8m0"}},
      .make_peer = copy_peer,
      .conventional_shapes = amax_module().conventional_shapes,
      .conventional_options = {"", "scaling=block"}};
}

}  // namespace fp8check::harness
