// A product as some faulty kernel might compute it, in F64. By default it is the right one.
#pragma once

#include <functional>

#include "judge/product.h"

namespace fp8check::harness {

struct Guess {
  /// The scale for a row of an operand, and a block of K.
  using Scale = std::function<double(int64_t, int64_t)>;

  const GemmProblem* problem;
  int64_t first_k = 0;
  int64_t end_k = problem->k();
  Scale scale_a = std::bind_front(&GemmProblem::scale_a_at, problem);
  Scale scale_b = std::bind_front(&GemmProblem::scale_b_at, problem);
  /// How far from their own the rows of `a` and of `b` are read.
  int64_t row_shift = 0;
  int64_t col_shift = 0;
  /// What it makes of an element of an operand and its scale, if not their product.
  std::function<double(reference::Type, float element, double scale)> dequantize = {};

  /// With the scales and `c`, and without the bias.
  [[nodiscard]] double sum(int64_t row, int64_t col) const;
  /// Before `out_scale` and the cast.
  [[nodiscard]] double operator()(int64_t row, int64_t col) const {
    return sum(row, col) + problem->bias_of_element(row, col);
  }
};

/// What rounding errors grow with: the root of the squares of an element's terms and of their sum.
double size_of_element(const GemmProblem& problem, int64_t row, int64_t col);

}  // namespace fp8check::harness
