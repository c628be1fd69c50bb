#include "ops/gemm/stored_scales.h"

#include <fmt/core.h>

#include "model/result_file.h"
#include "ops/shared/operand_scales.h"

namespace fp8check::harness {
namespace {

using reference::ceil_div;
using reference::kBlock;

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

std::optional<OperandScales> viewed_as(ScaleSpec spec, const std::optional<StoredTensor>& scales,
                                       const MatrixView& operand) {
  if (!scales) return std::nullopt;
  spec.type = scales->type() ? element_type(*scales->type()) : ElementType::e8m0;
  const TensorSpec tensor{.name = "", .shape = spec.shape_for({operand.rows, operand.cols})};
  return OperandScales{
      spec, {carrier_of(spec.type), scales->data, tensor.rows(), tensor.cols(), tensor.cols(), 1}};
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
  result.converted =
      set_scales(problem, viewed_as(of_a, scale_a, problem.a), viewed_as(of_b, scale_b, problem.b));
}

}  // namespace fp8check::harness
