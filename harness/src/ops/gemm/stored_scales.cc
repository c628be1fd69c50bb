#include "ops/gemm/stored_scales.h"

#include <fmt/core.h>

#include "model/result_file.h"

namespace fp8check::harness {
namespace {

using reference::ceil_div;
using reference::kBlock;

constexpr int64_t kAll = ScaleSpec::kAll;
constexpr std::array<ScaleSpec, 4> kStoredBlocks{
    {{1, kBlock}, {kBlock, kBlock}, {1, 32}, {32, 32}}};

Shape blocks_of(const MatrixView& operand, const ScaleSpec& block) {
  return {ceil_div(operand.rows, block.rows), ceil_div(operand.cols, block.cols)};
}

ScaleSpec coverage_of(const std::string& name, const std::optional<StoredTensor>& scales,
                      const MatrixView& operand) {
  if (!scales || scales->elements() == 1) return {};
  if (is_vector(*scales, operand.rows)) return {1};
  std::string wanted = fmt::format("a scalar, [{},1] for rows", operand.rows);
  bool is_transposed = false;
  for (const ScaleSpec& block : kStoredBlocks) {
    const Shape shape = blocks_of(operand, block);
    if (scales->shape == shape) return block;
    is_transposed |= scales->shape == Shape{shape[1], shape[0]};
    wanted +=
        fmt::format(", {}[{},{}] for {}x{} blocks", &block == &kStoredBlocks.back() ? "or " : "",
                    shape[0], shape[1], block.rows, block.cols);
  }
  wrong_shape(name, *scales,
              is_transposed ? wanted + ". If it is transposed, pass --transpose " + name : wanted);
}

/// The scales of `operand` as the reference takes them: one for each of `wanted`, which is no
/// larger than what they cover.
MatrixView spread_over(const MatrixView& operand, const std::optional<StoredTensor>& scales,
                       const ScaleSpec& covers, const ScaleSpec& wanted, ProductResult& owner) {
  const auto count = [](int64_t size, int64_t side) {
    return side == kAll ? 1 : ceil_div(size, side);
  };
  const auto place = [](int64_t first, int64_t side) { return side == kAll ? 0 : first / side; };
  const int64_t rows = count(operand.rows, wanted.rows);
  const int64_t cols = count(operand.cols, wanted.cols);
  if (scales && scales->type() && covers.rows == wanted.rows && covers.cols == wanted.cols)
    return as_matrix(*scales, rows, cols);
  Matrix spread(Type::f32, rows, cols);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = place(row * wanted.rows, covers.rows) * count(operand.cols, covers.cols);
    for (int64_t col = 0; col < cols; ++col) {
      spread.set(row, col,
                 scales ? scale_at(*scales, first + place(col * wanted.cols, covers.cols)) : 1);
    }
  }
  return *owner.converted.emplace_back(std::make_shared<Matrix>(std::move(spread)));
}

}  // namespace

bool is_vector(const StoredTensor& tensor, int64_t length) {
  return tensor.shape == Shape{length} || tensor.shape == Shape{length, 1} ||
         tensor.shape == Shape{1, length};
}

void set_scales(ProductResult& result, const std::optional<StoredTensor>& scale_a,
                const std::optional<StoredTensor>& scale_b) {
  GemmProblem& problem = result.problem;
  ScaleSpec of_a = kStoredBlocks[0];
  ScaleSpec of_b = kStoredBlocks[1];
  // With one block of K the shapes of row and block scales can coincide. Where both readings give
  // each element the same scales, rows are the simpler.
  const bool is_usual_pair = scale_a && scale_b && scale_a->shape == blocks_of(problem.a, of_a) &&
                             scale_b->shape == blocks_of(problem.b, of_b);
  if (!is_usual_pair || (scale_b->elements() == 1 && (problem.m() == 1 || problem.n() == 1))) {
    of_a = coverage_of("scale_a", scale_a, problem.a);
    of_b = coverage_of("scale_b", scale_b, problem.b);
  }

  problem.block_scales = of_a.cols != kAll || of_b.cols != kAll;
  if (!problem.block_scales) {
    if (scale_a) problem.scale_a = spread_over(problem.a, scale_a, of_a, of_a, result);
    if (scale_b) problem.scale_b = spread_over(problem.b, scale_b, of_b, of_b, result);
    return;
  }
  const auto or_a_block = [](int64_t side) { return side == kAll ? kBlock : side; };
  problem.block_depth = std::min(or_a_block(of_a.cols), or_a_block(of_b.cols));
  problem.block_width = or_a_block(of_b.rows);
  problem.scale_a = spread_over(problem.a, scale_a, of_a, {1, problem.block_depth}, result);
  problem.scale_b =
      spread_over(problem.b, scale_b, of_b, {problem.block_width, problem.block_depth}, result);
}

}  // namespace fp8check::harness
