#include <stdexcept>
#include <string>

#include "fp8check/reference/gemm.h"

namespace fp8check::reference {
namespace {

std::string shape_text(int64_t rows, int64_t cols) {
  return "[" + std::to_string(rows) + "," + std::to_string(cols) + "]";
}

void require(bool condition, const std::string& message) {
  if (!condition) throw std::invalid_argument(message);
}

void require_shape(const std::string& name, const MatrixView& view, int64_t rows, int64_t cols) {
  require(view.rows == rows && view.cols == cols, name + " is " + shape_text(view.rows, view.cols) +
                                                      " but must be " + shape_text(rows, cols));
}

void require_row_scales(const std::string& name, const std::optional<MatrixView>& scales,
                        int64_t rows) {
  if (scales && !(scales->rows == 1 && scales->cols == 1)) require_shape(name, *scales, rows, 1);
}

}  // namespace

float GemmProblem::scale_a_at(int64_t row, int64_t k_block) const {
  return scale_a ? (*scale_a)(scale_a->rows == 1 ? 0 : row, k_block) : 1.0F;
}

float GemmProblem::scale_b_at(int64_t col, int64_t k_block) const {
  if (block_scales) return (*scale_b)(col / block_width, k_block);
  return scale_b ? (*scale_b)(scale_b->rows == 1 ? 0 : col, 0) : 1.0F;
}

float GemmProblem::bias_of_element(int64_t row, int64_t col) const {
  if (!bias) return 0;
  const float value = (*bias)(col, bias->cols == 1 ? 0 : row);
  return is_fp8(bias->type) ? value * bias_scale : value;
}

GemmProblem GemmProblem::select_rows(int64_t first, int64_t count, int64_t step) const {
  GemmProblem selected = *this;
  selected.a = a.select_rows(first, count, step);
  if (scale_a && scale_a->rows == m()) selected.scale_a = scale_a->select_rows(first, count, step);
  if (c) selected.c = c->select_rows(first, count, step);
  if (bias && bias->cols != 1) {
    selected.bias = bias->transposed().select_rows(first, count, step).transposed();
  }
  return selected;
}

GemmProblem GemmProblem::first_columns(int64_t count) const {
  GemmProblem selected = *this;
  selected.b = b.select_rows(0, count);
  if (scale_b && scale_b->rows > 1) {
    selected.scale_b = scale_b->select_rows(0, block_scales ? ceil_div(count, block_width) : count);
  }
  if (bias) selected.bias = bias->select_rows(0, count);
  if (c) selected.c = c->block(0, 0, c->rows, count);
  return selected;
}

void validate(const GemmProblem& problem) {
  require(is_fp8(problem.a.type), "a must be E4M3 or E5M2");
  require(is_fp8(problem.b.type), "b must be E4M3 or E5M2");
  require(problem.m() >= 0 && problem.n() >= 0 && problem.k() >= 0, "a size is negative");
  require(problem.b.cols == problem.k(), "a has K = " + std::to_string(problem.k()) +
                                             " but b has K = " + std::to_string(problem.b.cols));
  if (problem.block_scales) {
    require(problem.scale_a && problem.scale_b, "block scaling needs both scale_a and scale_b");
    const auto divides = [](int64_t side) { return side > 0 && kBlock % side == 0; };
    require(divides(problem.block_width) && divides(problem.block_depth) &&
                problem.block_depth % kInstructionK == 0,
            "a block's width must divide 128, and its depth must be 32, 64 or 128");
    const int64_t k_blocks = ceil_div(problem.k(), problem.block_depth);
    require_shape("scale_a", *problem.scale_a, problem.m(), k_blocks);
    require_shape("scale_b", *problem.scale_b, ceil_div(problem.n(), problem.block_width),
                  k_blocks);
  } else {
    require_row_scales("scale_a", problem.scale_a, problem.m());
    require_row_scales("scale_b", problem.scale_b, problem.n());
  }
  if (problem.bias) {
    require_shape("bias", *problem.bias, problem.n(),
                  problem.bias->cols == problem.m() ? problem.m() : 1);
  }
  if (problem.c) require_shape("c", *problem.c, problem.m(), problem.n());
}

void validate(const GemmProblem& problem, const Arithmetic& arithmetic) {
  validate(problem);
  validate(arithmetic);
  if (problem.block_scales && !takes_block_scales(arithmetic, problem.block_depth)) {
    throw std::invalid_argument(
        "block scales need a promotion or a rescaling at the end of each block, which " +
        name_of(arithmetic) + " does not have");
  }
}

}  // namespace fp8check::reference
