// What some matrix product was given and what it produced.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "fp8check/reference/gemm.h"

namespace fp8check::harness {

using reference::Arithmetic;
using reference::GemmProblem;
using reference::MatrixView;

struct ProductResult {
  GemmProblem problem;
  MatrixView out;
  /// The rows of each further item follow those of the one before, in `a`, `b`, `c` and `out`.
  int64_t batch = 1;
  /// If items have scales of their own: `scale_a` and `scale_b` of each.
  std::vector<std::array<std::optional<MatrixView>, 2>> item_scales = {};
  /// What the problem views, where a file had it in another form.
  std::vector<std::shared_ptr<const reference::Matrix>> converted = {};
  /// No other case will be tried, as with a saved file, so a fit that may be chance is no pass.
  bool stands_alone = false;

  [[nodiscard]] int64_t elements() const { return batch * out.rows * out.cols; }

  [[nodiscard]] ProductResult item(int64_t index) const {
    const auto move = [&](MatrixView& view) {
      view = view.select_rows(index * view.rows, view.rows);
    };
    ProductResult one{problem, out};
    move(one.problem.a);
    move(one.problem.b);
    if (one.problem.c) move(*one.problem.c);
    move(one.out);
    if (!item_scales.empty()) {
      one.problem.scale_a = item_scales[index][0];
      one.problem.scale_b = item_scales[index][1];
    }
    return one;
  }

  [[nodiscard]] ProductResult select_rows(int64_t first, int64_t count, int64_t step = 1) const {
    return {.problem = problem.select_rows(first, count, step),
            .out = out.select_rows(first, count, step),
            .converted = converted};
  }

  /// The top left of the first item, for a quick look.
  [[nodiscard]] ProductResult corner(int64_t rows, int64_t cols) const {
    rows = std::min(rows, out.rows);
    cols = std::min(cols, out.cols);
    return {problem.select_rows(0, rows).first_columns(cols), out.block(0, 0, rows, cols)};
  }
};

}  // namespace fp8check::harness
