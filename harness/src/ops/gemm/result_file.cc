#include "ops/gemm/result_file.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "judge/judge_product.h"

namespace fp8check::harness {
namespace {

using reference::ceil_div;
using reference::kBlock;
using Needs = ResultTensors::Needs;

constexpr double kMaxMultiplications = 0x1p42;

/// The first matrix of a tensor that has the batch dimension, if `a` has one.
MatrixView batch_item(std::string_view name, const StoredTensor& tensor, const StoredTensor& a,
                      int64_t rows, int64_t cols) {
  StoredTensor wanted{{}, {rows, cols}};
  if (a.shape.size() == 3) wanted.shape.insert(wanted.shape.begin(), a.shape[0]);
  if (tensor.shape != wanted.shape)
    wrong_shape(name, tensor, wanted.shape_text() + " to match a and b");
  return as_matrix(tensor, rows, cols);
}

bool is_vector(const StoredTensor& tensor, int64_t length) {
  return tensor.shape == Shape{length} || tensor.shape == Shape{length, 1} ||
         tensor.shape == Shape{1, length};
}

float read_scalar(ResultTensors& tensors, const std::string& name) {
  const auto scalar = tensors.take(name, Needs::f32);
  if (scalar && scalar->elements() != 1) wrong_shape(name, *scalar, "a scalar");
  return scalar ? as_matrix(*scalar, 1, 1)(0, 0) : 1;
}

}  // namespace

void set_scales(GemmProblem& problem, const std::optional<StoredTensor>& scale_a,
                const std::optional<StoredTensor>& scale_b) {
  const int64_t k_blocks = ceil_div(problem.k(), kBlock);
  const Shape a_blocks{problem.m(), k_blocks};
  const Shape b_blocks{ceil_div(problem.n(), kBlock), k_blocks};

  // With one block of K the shapes of row and block scales can coincide; rows are the simpler
  // reading.
  if (scale_a && scale_b && scale_a->shape == a_blocks && scale_b->shape == b_blocks) {
    const bool scalars = scale_a->elements() == 1 && scale_b->elements() == 1;
    problem.block_scales = !scalars && !(k_blocks == 1 && problem.n() == 1);
    problem.scale_a = as_matrix(*scale_a, a_blocks[0], k_blocks);
    problem.scale_b = as_matrix(*scale_b, b_blocks[0], k_blocks);
    return;
  }
  const auto read = [&](std::string_view name, const StoredTensor& scales, int64_t rows) {
    if (scales.elements() != 1 && !is_vector(scales, rows)) {
      wrong_shape(
          name, scales,
          fmt::format("a scalar or [{},1], unless scale_a is [{},{}] and scale_b is [{},{}]", rows,
                      a_blocks[0], k_blocks, b_blocks[0], k_blocks));
    }
    return as_matrix(scales, scales.elements(), 1);
  };
  if (scale_a) problem.scale_a = read("scale_a", *scale_a, problem.m());
  if (scale_b) problem.scale_b = read("scale_b", *scale_b, problem.n());
}

ProductResult read_unscaled_result(ResultTensors& tensors) {
  const StoredTensor a = tensors.require("a", Needs::fp8);
  const StoredTensor b = tensors.require("b", Needs::fp8);
  const StoredTensor out = tensors.require("out", Needs::any_float);
  const size_t rank = a.shape.size();
  if (rank != 2 && rank != 3) wrong_shape("a", a, "[M,K] or [batch,M,K]");
  if (b.shape.size() != rank) wrong_shape("b", b, rank == 2 ? "[N,K]" : "[batch,N,K]");
  const int64_t m = a.shape[rank - 2];
  const int64_t n = b.shape[rank - 2];
  const int64_t k = a.shape[rank - 1];

  ProductResult result{{.a = as_matrix(a, m, k), .b = batch_item("b", b, a, n, k)},
                       batch_item("out", out, a, m, n),
                       rank == 3 ? a.shape[0] : 1};
  if (result.elements() == 0) throw InputError("its output is empty, so there is nothing to check");
  if (static_cast<double>(result.elements()) * static_cast<double>(k) > kMaxMultiplications) {
    throw InputError("it passes the limit of 2^42 multiplications");
  }
  result.problem.out_type = result.out.type;
  return result;
}

void read_out_scale(ResultTensors& tensors, GemmProblem& problem) {
  if (is_fp8(problem.out_type)) problem.out_scale = read_scalar(tensors, "out_scale");
}

ProductResult read_gemm_result(ResultTensors& tensors) {
  const std::optional<StoredTensor> a = ResultTensors(tensors).take("a", Needs::fp8);
  ProductResult result = read_unscaled_result(tensors);
  GemmProblem& problem = result.problem;
  const auto scale_a = tensors.take("scale_a", Needs::f32);
  set_scales(problem, scale_a, tensors.take("scale_b", Needs::f32));
  if (const auto c = tensors.take("c", Needs::f32)) {
    problem.c = batch_item("c", *c, *a, problem.m(), problem.n());
  }
  if (const auto bias = tensors.take("bias", Needs::any_float)) {
    if (!is_vector(*bias, problem.n()))
      wrong_shape("bias", *bias, fmt::format("[{}]", problem.n()));
    problem.bias = as_matrix(*bias, problem.n(), 1);
    if (is_fp8(problem.bias->type)) problem.bias_scale = read_scalar(tensors, "bias_scale");
  }
  read_out_scale(tensors, problem);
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
                     p.bias ? ", bias" : "", p.c ? ", starting from c" : "");
}

std::optional<StoredResult> read_stored_gemm(const Safetensors& file, const std::string& held_to) {
  ResultTensors tensors(file);
  const ProductResult result = read_gemm_result(tensors);
  std::optional<Arithmetic> declared;
  if (!held_to.empty()) {
    declared = reference::parse_arithmetic(held_to);
    validate(result.problem, *declared);
  }
  return StoredResult{
      describe(result), tensors.left_over(), result.elements(),
      [=] { return declared ? judge_declared(result, *declared) : judge_undeclared(result); }};
}

}  // namespace fp8check::harness
