#include "ops/gemm/result_file.h"

#include <fmt/core.h>

#include <deque>

#include "base/errors.h"
#include "base/text.h"

namespace fp8check::harness {
namespace {

using reference::ceil_div;
using reference::kBlock;
using reference::Matrix;
using reference::Type;
using Shape = std::vector<int64_t>;

constexpr double kMaxMultiplications = 0x1p42;

enum class Needs : uint8_t { fp8, f32, any_float };

/// Hands out a file's tensors by name, and remembers which nobody asked for.
class Tensors {
 public:
  explicit Tensors(const Safetensors& file) : left_(file.tensors) {}

  std::optional<StoredTensor> take(const std::string& name, Needs needs) {
    const auto node = left_.extract(name);
    if (node.empty()) return std::nullopt;
    const StoredTensor& tensor = node.mapped();
    const auto type = tensor.type();
    if (type &&
        (needs == Needs::any_float || (needs == Needs::fp8 ? is_fp8(*type) : type == Type::f32))) {
      return tensor;
    }
    constexpr std::array kWanted{"F8_E4M3 or F8_E5M2", "F32", "F32, BF16, F16, F8_E4M3 or F8_E5M2"};
    throw InputError(fmt::format("tensor '{}' has dtype {} but must be {}", name,
                                 in_quotes(tensor.dtype), kWanted.at(static_cast<size_t>(needs))));
  }

  StoredTensor require(const std::string& name, Needs needs) {
    if (auto tensor = take(name, needs)) return *tensor;
    throw InputError(fmt::format("it has no tensor '{}'", name));
  }

  [[nodiscard]] std::vector<std::string> left_over() const {
    std::vector<std::string> names;
    for (const auto& entry : left_) names.push_back(entry.first);
    return names;
  }

 private:
  std::map<std::string, StoredTensor> left_;
};

MatrixView as_matrix(const StoredTensor& tensor, int64_t rows, int64_t cols) {
  return {tensor.type().value(), tensor.data, rows, cols, cols, 1};
}

[[noreturn]] void wrong_shape(std::string_view name, const StoredTensor& tensor,
                              std::string_view wanted) {
  throw InputError(
      fmt::format("tensor '{}' has shape {} but must be {}", name, tensor.shape_text(), wanted));
}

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

void read_scales(Tensors& tensors, GemmProblem& problem) {
  const auto scale_a = tensors.take("scale_a", Needs::f32);
  const auto scale_b = tensors.take("scale_b", Needs::f32);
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

GemmResult read_result(Tensors& tensors) {
  const StoredTensor a = tensors.require("a", Needs::fp8);
  const StoredTensor b = tensors.require("b", Needs::fp8);
  const StoredTensor out = tensors.require("out", Needs::any_float);
  const size_t rank = a.shape.size();
  if (rank != 2 && rank != 3) wrong_shape("a", a, "[M,K] or [batch,M,K]");
  if (b.shape.size() != rank) wrong_shape("b", b, rank == 2 ? "[N,K]" : "[batch,N,K]");
  const int64_t m = a.shape[rank - 2];
  const int64_t n = b.shape[rank - 2];
  const int64_t k = a.shape[rank - 1];

  GemmResult result{{.a = as_matrix(a, m, k), .b = batch_item("b", b, a, n, k)},
                    batch_item("out", out, a, m, n),
                    rank == 3 ? a.shape[0] : 1};
  if (result.elements() == 0) throw InputError("its output is empty, so there is nothing to check");
  if (static_cast<double>(result.elements()) * static_cast<double>(k) > kMaxMultiplications) {
    throw InputError("it passes the limit of 2^42 multiplications");
  }

  GemmProblem& problem = result.problem;
  problem.out_type = result.out.type;
  read_scales(tensors, problem);
  if (const auto c = tensors.take("c", Needs::f32)) problem.c = batch_item("c", *c, a, m, n);
  if (const auto bias = tensors.take("bias", Needs::any_float)) {
    if (!is_vector(*bias, n)) wrong_shape("bias", *bias, fmt::format("[{}]", n));
    problem.bias = as_matrix(*bias, n, 1);
  }
  if (!is_fp8(problem.out_type)) return result;
  if (const auto out_scale = tensors.take("out_scale", Needs::f32)) {
    if (out_scale->elements() != 1) wrong_shape("out_scale", *out_scale, "a scalar");
    problem.out_scale = as_matrix(*out_scale, 1, 1)(0, 0);
  }
  return result;
}

}  // namespace

ResultFile read_result_file(const std::filesystem::path& path) {
  try {
    Safetensors storage = read_safetensors(path);
    Tensors tensors(storage);
    const GemmResult result = read_result(tensors);
    return {result, tensors.left_over(), std::move(storage)};
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

void write_result_file(const std::filesystem::path& path, const GemmResult& result,
                       const std::map<std::string, std::string>& metadata) {
  const GemmProblem& problem = result.problem;
  std::deque<Matrix> copies;
  std::map<std::string, StoredTensor> tensors;
  const auto add = [&](const std::string& name, const MatrixView& view, const Shape& shape) {
    copies.push_back(Matrix::copy_of(view));
    tensors[name] = {dtype_of(view.type), shape, copies.back().data()};
  };
  const auto add_batched = [&](const std::string& name, MatrixView view) {
    Shape shape{view.rows, view.cols};
    if (result.batch > 1) shape.insert(shape.begin(), result.batch);
    view.rows *= result.batch;
    add(name, view, shape);
  };
  const auto add_scales = [&](const std::string& name, const MatrixView& view) {
    const bool scalar = !problem.block_scales && view.rows == 1;
    add(name, view, scalar ? Shape{} : Shape{view.rows, view.cols});
  };

  add_batched("a", problem.a);
  add_batched("b", problem.b);
  add_batched("out", result.out);
  if (problem.c) add_batched("c", *problem.c);
  if (problem.scale_a) add_scales("scale_a", *problem.scale_a);
  if (problem.scale_b) add_scales("scale_b", *problem.scale_b);
  if (is_fp8(problem.out_type)) add("out_scale", Matrix::scalar(problem.out_scale), {});
  if (problem.bias) {
    // The format has no scale for a bias, so an FP8 one is stored as the F32 values that it stands
    // for.
    Matrix bias(is_fp8(problem.bias->type) ? Type::f32 : problem.bias->type, problem.n(), 1);
    for (int64_t col = 0; col < problem.n(); ++col) bias.set(col, 0, problem.bias_at(col));
    add("bias", bias, {problem.n()});
  }
  write_safetensors(path, tensors, metadata);
}

}  // namespace fp8check::harness
