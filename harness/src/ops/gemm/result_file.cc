#include "ops/gemm/result_file.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "judge/judge_product.h"
#include "ops/gemm/stored_scales.h"

namespace fp8check::harness {
namespace {

using Needs = ResultTensors::Needs;

constexpr double kMaxMultiplications = 0x1p42;

/// The sides of `a` before its last: [M], [batch,M], or any that are folded into M.
Shape leading_sides(const StoredTensor& a) { return {a.shape.begin(), a.shape.end() - 1}; }

/// Refuses a tensor of any other shape, and says so if it is only transposed.
void expect_shape(std::string_view name, const StoredTensor& tensor, const Shape& shape,
                  std::string_view reason) {
  if (tensor.shape == shape) return;
  std::string wanted = fmt::format("{} {}", StoredTensor{{}, shape}.shape_text(), reason);
  if (shape.size() == 2 && tensor.shape == Shape{shape[1], shape[0]})
    wanted += fmt::format(". If it is transposed, pass --transpose {}", name);
  wrong_shape(name, tensor, wanted);
}

/// The first item of a tensor that has the output's shape.
MatrixView like_the_output(std::string_view name, const StoredTensor& tensor, const StoredTensor& a,
                           const ProductResult& result) {
  const GemmProblem& problem = result.problem;
  Shape shape = leading_sides(a);
  shape.push_back(problem.n());
  if (result.batch > 1 || tensor.shape != Shape{problem.m(), problem.n()})
    expect_shape(name, tensor, shape, "to match a and b");
  return as_matrix(tensor, problem.m(), problem.n());
}

float read_scalar(ResultTensors& tensors, const std::string& name) {
  const auto scalar = tensors.take(name, Needs::scales);
  if (scalar && scalar->elements() != 1) wrong_shape(name, *scalar, "a scalar");
  return scalar ? scale_at(*scalar, 0) : 1;
}

/// `a`, `b` and `out` alone.
ProductResult read_unscaled_result(const StoredTensor& a, const StoredTensor& b,
                                   const StoredTensor& out) {
  const bool is_batch = a.shape.size() == 3 && b.shape.size() == 3;
  if (a.shape.size() < 2) wrong_shape("a", a, "[M,K] or [batch,M,K]");
  if (b.shape.size() != 2 && !is_batch)
    wrong_shape("b", b, a.shape.size() == 3 ? "[N,K] or [batch,N,K]" : "[N,K]");
  const int64_t k = a.shape.back();
  const int64_t m = is_batch ? a.shape[1] : StoredTensor{{}, leading_sides(a)}.elements();
  const bool looks_transposed = !is_batch && b.shape[0] == k && b.shape[1] != k;
  const int64_t n = b.shape[is_batch || looks_transposed ? 1 : 0];
  expect_shape("b", b, is_batch ? Shape{a.shape[0], n, k} : Shape{n, k}, "to match a");

  ProductResult result{
      {.a = as_matrix(a, m, k), .b = as_matrix(b, n, k)}, {}, is_batch ? a.shape[0] : 1};
  result.out = like_the_output("out", out, a, result);
  if (result.elements() == 0) throw InputError("its output is empty, so there is nothing to check");
  if (static_cast<double>(result.elements()) * static_cast<double>(k) > kMaxMultiplications) {
    throw InputError("it passes the limit of 2^42 multiplications");
  }
  result.problem.out_type = result.out.type;
  return result;
}

/// Folds the sides that `scale_a` shares with `a` into one.
std::optional<StoredTensor> folded_like(const StoredTensor& a, std::optional<StoredTensor> scales,
                                        int64_t m) {
  Shape sides = leading_sides(a);
  if (!scales || sides.size() < 2 || StoredTensor{{}, sides}.elements() != m) return scales;
  const int64_t last = scales->shape.size() == a.shape.size() ? scales->shape.back() : 1;
  if (scales->shape.size() == a.shape.size()) sides.push_back(last);
  if (scales->shape == sides) scales->shape = {m, last};
  return scales;
}

}  // namespace

ProductResult read_gemm_result(ResultTensors& tensors) {
  const StoredTensor a = tensors.require("a", Needs::fp8);
  const StoredTensor b = tensors.require("b", Needs::fp8);
  ProductResult result = read_unscaled_result(a, b, tensors.require("out", Needs::any_float));
  GemmProblem& problem = result.problem;
  const auto scale_a = folded_like(a, tensors.take("scale_a", Needs::scales), problem.m());
  set_scales(result, scale_a, tensors.take("scale_b", Needs::scales));
  if (const auto c = tensors.take("c", Needs::f32)) problem.c = like_the_output("c", *c, a, result);
  if (const auto bias = tensors.take("bias", Needs::any_float)) {
    if (!is_vector(*bias, problem.n()))
      wrong_shape("bias", *bias, fmt::format("[{}]", problem.n()));
    problem.bias = as_matrix(*bias, problem.n(), 1);
    if (is_fp8(problem.bias->type)) problem.bias_scale = read_scalar(tensors, "bias_scale");
  }
  if (const auto before = tensors.take("out_before", Needs::any_float)) {
    if (problem.bias || result.batch > 1)
      throw InputError("out_before goes with no bias and no batch");
    problem.bias = like_the_output("out_before", *before, a, result).transposed();
  }
  if (is_fp8(problem.out_type)) problem.out_scale = read_scalar(tensors, "out_scale");
  return result;
}

std::string describe(const ProductResult& result) {
  const GemmProblem& p = result.problem;
  const auto is_vector = [](const std::optional<MatrixView>& scales) {
    return scales && scales->rows > 1;
  };
  const char* const scales = p.block_scales                                 ? ", block scales"
                             : is_vector(p.scale_a) || is_vector(p.scale_b) ? ", row scales"
                             : p.scale_a || p.scale_b                       ? ", tensor scales"
                                                                            : "";
  return fmt::format("{}M={} N={} K={}, {} x {} -> {}{}{}{}\n",
                     result.batch > 1 ? fmt::format("{} of ", result.batch) : "", p.m(), p.n(),
                     p.k(), name_of(p.a.type), name_of(p.b.type), name_of(p.out_type), scales,
                     !p.bias            ? ""
                     : p.bias->cols > 1 ? ", added to out_before"
                                        : ", bias",
                     p.c ? ", starting from c" : "");
}

std::optional<StoredResult> read_stored_gemm(const Safetensors& file, const std::string& held_to) {
  ResultTensors tensors(file);
  ProductResult result = read_gemm_result(tensors);
  result.stands_alone = true;
  std::optional<Arithmetic> declared;
  if (!held_to.empty()) {
    declared = reference::parse_arithmetic(held_to);
    validate(result.problem, *declared);
  }
  return StoredResult{
      describe(result), tensors.left_over(), result.elements(),
      [=] { return declared ? judge_declared(result, *declared) : judge_undeclared(result); },
      [=] { return glance_at(result); }};
}

}  // namespace fp8check::harness
